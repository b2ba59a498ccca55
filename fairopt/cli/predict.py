"""`predict`."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated

import typer

from fairopt.cli import options
from fairopt.cli.options import option, switch
from fairopt.cli.output import notify, say
from fairopt.errors import InputError, counted


def predict(
    model_dir: options.ModelFolder,
    file: Annotated[Path, typer.Argument(help="The rows to score.")],
    out: Annotated[Path, option("--out", "FILE", "Where to write them: .csv, .tsv or .parquet.")],
    reasons: Annotated[
        int, option("--reasons", "N", "Add the N columns that most counted against each row.")
    ] = 0,
    reason_labels: Annotated[
        Path | None,
        option("--reason-labels", "FILE", "Your wording: a table of column and reason."),
    ] = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    dates: options.Dates = None,
    force: Annotated[
        bool, switch("--force", "Replace any file, and score columns unlike training's.")
    ] = False,
) -> None:
    """Score a table: its own columns, plus `prediction` and `score`."""
    import pandas as pd

    from fairopt.io.reading import read_table
    from fairopt.io.writing import check_output, check_replaceable, write_table
    from fairopt.model.served import Coded, load_model

    if out.exists() and file.exists() and out.samefile(file):
        raise InputError(f"--out is the input file, {file}. Write to another.")
    check_output(out)
    model = load_model(model_dir)
    if not force:
        check_replaceable(out, model.columns)
    if not 0 <= reasons <= len(model.columns):
        raise InputError(
            f"--reasons can be 1 to {len(model.columns)}, the model's number of columns."
        )
    wording = read_table(reason_labels, ["column", "reason"]) if reason_labels else None
    reasons = reasons or (min(4, len(model.columns)) if wording else 0)
    table = read_table(
        file, model.columns, sheet=sheet, encoding=encoding, decimal=decimal, dates=dates
    )
    codes, findings = model.read(table)
    grave = [] if force else [finding.text for finding in findings if finding.is_grave]
    notify([*table.notices, *(one.text for one in findings if one.text not in grave)])
    if grave:
        raise InputError(f"{' '.join(grave)} Nothing was scored; --force scores them as they are.")
    rows = Coded(**{one.name: getattr(table, one.name) for one in fields(table)}, codes=codes)
    added = model.decide(rows)
    if reasons:
        has_letters = wording or model.accepted is not None
        letters = model.letter_reasons(rows, reasons, wording) if has_letters else None
        added = pd.concat([added, model.reasons(rows, reasons), letters], axis=1)
    frame, headers = table.frame, list(table.headers or table.frame.columns)
    for name in added.columns.intersection(frame.columns):
        renamed = f"{name} (input)"
        while renamed in frame.columns:
            renamed += "*"
        headers[frame.columns.tolist().index(name)] = renamed
        frame = frame.rename(columns={name: renamed})
        notify([f"The input's column {name!r} is written as {renamed!r}."])
    write_table(pd.concat([frame, added], axis=1), out, [*headers, *added.columns])
    state = "" if model.card["confirmed"] else " The model is unconfirmed."
    say(f"Scored {counted(len(added), 'row')} into {out}.{state}")
