"""`select` and `predict`."""

from pathlib import Path
from typing import Annotated

import typer

from fairopt.cli import options
from fairopt.cli.options import option, switch
from fairopt.cli.output import command, notify, say, show, show_json
from fairopt.errors import InputError, NoModelFound, counted
from fairopt.measures.wording import with_interval


def select(
    name: options.StudyName,
    out: Annotated[Path, option("--out", "MODEL_DIR", "The new folder to save the model in.")],
    trial: Annotated[int | None, option("--trial", "N", "Take this trial, unconfirmed.")] = None,
    max_gap: Annotated[
        list[str] | None, option("--max-gap", "GAP=LIMIT", "Such as dp=0.05. Can be repeated.")
    ] = None,
    min_ratio: Annotated[
        float | None, option("--min-ratio", "R", "The least impact ratio, such as 0.8.")
    ] = None,
    max_accuracy_loss: Annotated[
        float | None,
        option(
            "--max-accuracy-loss",
            "L",
            "The fairest within this of the incumbent or unpenalised model.",
        ),
    ] = None,
    confidence: Annotated[
        float, option("--confidence", "C", "Default: 0.95. With 0, the pick is unconfirmed.")
    ] = 0.95,
    reference: options.Reference = None,
    skip_small_groups: Annotated[
        bool, switch("--skip-small-groups", "Confirm nothing for groups too small to measure.")
    ] = False,
    as_json: options.AsJson = False,
    home: options.HomeOption = None,
) -> None:
    """Choose one of a study's models, confirm its gaps on the test rows, and save it."""
    from fairopt.cli.browse import show_trials
    from fairopt.model.card import confirmation_text
    from fairopt.store.home import Home
    from fairopt.store.selection import Request
    from fairopt.store.serving import chosen_model

    if not max_gap and (trial, min_ratio, max_accuracy_loss) == (None, None, None):
        raise InputError("Choose by --max-gap, --min-ratio, --max-accuracy-loss or --trial.")
    limits = _limits(max_gap or [])
    request = Request(
        trial, limits, min_ratio, max_accuracy_loss, confidence, reference, skip_small_groups
    )
    study = Home(home).open_with_trials(name)
    notify(study.shortfall)
    try:
        model = chosen_model(study, request)
    except NoModelFound as outcome:
        if as_json:
            show_json({"confirmed": False, "nearest": outcome.nearest, "message": str(outcome)})
        raise
    model.save(out)
    try:
        study.note_selection(model.card)
    except OSError:
        notify(["The study's folder can't be written to, so `report` won't know of this choice."])
    for warning in model.card["warnings"]:
        say(f"Warning: {warning}")
    if as_json:
        show_json(model.card)
        return
    show_trials(
        study,
        [model.card["trial"]],
        [gap for gap in request.limits if gap not in study.trials.gaps],
    )
    for group in model.card["against_reference"]:
        ratio = with_interval(group, "impact_ratio", "")
        show(f"{group['group']} against {group['against']}: impact ratio {ratio}")
    show(confirmation_text(model.card))
    show(f"Saved to {out}. Next: {command('report', name, home=home)}")


def _limits(texts: list[str]) -> dict[str, float]:
    limits: dict[str, float] = {}
    for text in texts:
        gap, _, number = text.partition("=")
        try:
            limits[gap.strip()] = min(float(number), limits.get(gap.strip(), float("inf")))
        except ValueError:
            raise InputError(
                f"--max-gap takes a gap and its limit, such as dp=0.05; got {text!r}."
            ) from None
    return limits


def predict(
    model_dir: Annotated[Path, typer.Argument(help="A folder that `select` wrote.")],
    file: Annotated[Path, typer.Argument(help="The rows to score.")],
    out: Annotated[Path, option("--out", "FILE", "Where to write them: .csv, .tsv or .parquet.")],
    reasons: Annotated[
        int, option("--reasons", "N", "Add the N columns that most counted against each row.")
    ] = 0,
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

    from fairopt.data.reading import read_table
    from fairopt.data.writing import check_output, check_replaceable, write_table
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
    table = read_table(
        file, model.columns, sheet=sheet, encoding=encoding, decimal=decimal, dates=dates
    )
    codes, findings = model.read(table)
    grave = [] if force else [finding.text for finding in findings if finding.is_grave]
    notify([*table.notices, *(one.text for one in findings if one.text not in grave)])
    if grave:
        raise InputError(f"{' '.join(grave)} Nothing was scored; --force scores them as they are.")
    rows = Coded(table.frame, codes=codes)
    added = model.decide(rows)
    if reasons:
        added = pd.concat([added, model.reasons(rows, reasons)], axis=1)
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
