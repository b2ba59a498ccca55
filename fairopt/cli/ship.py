"""`select` and `predict`."""

from pathlib import Path
from typing import Annotated

import typer

from fairopt.cli import options
from fairopt.cli.options import option
from fairopt.cli.output import command, notify, say, show, show_json
from fairopt.errors import InputError, counted


def select(
    name: options.StudyName,
    out: Annotated[Path, option("--out", "MODEL_DIR", "The new folder to save the model in.")],
    trial: Annotated[int, option("--trial", "N", "Take this trial's model.")],
    as_json: options.AsJson = False,
    home: options.HomeOption = None,
) -> None:
    """Choose one of a study's models and save it."""
    from fairopt.cli.browse import show_trials
    from fairopt.store.home import Home
    from fairopt.store.serving import chosen_model

    study = Home(home).open_with_trials(name)
    model = chosen_model(study, trial)
    model.save(out)
    if as_json:
        show_json(model.card)
    else:
        show_trials(study, [trial])
        show(f"Saved to {out}. Next: {command('predict', out, 'new.csv', '--out', 'scored.csv')}")


def predict(
    model_dir: Annotated[Path, typer.Argument(help="A folder that `select` wrote.")],
    file: Annotated[Path, typer.Argument(help="The rows to score.")],
    out: Annotated[Path, option("--out", "FILE", "Where to write them: .csv, .tsv or .parquet.")],
    sheet: options.Sheet = None,
    decimal: options.Decimal = None,
) -> None:
    """Score a table: its own columns, plus `prediction` and `score`."""
    import pandas as pd

    from fairopt.data.reading import read_table
    from fairopt.data.writing import check_output, write_table
    from fairopt.model.served import load_model

    check_output(out)
    if out.exists() and file.exists() and out.samefile(file):
        raise InputError(f"--out is the input file, {file}. Write to another.")
    model = load_model(model_dir)
    table = read_table(file, model.columns, sheet=sheet, decimal=decimal)
    notify(table.notices)
    added = model.decide(table)
    frame, headers = table.frame, list(table.headers or table.frame.columns)
    for name in added.columns.intersection(frame.columns):
        renamed = f"{name} (input)"
        while renamed in frame.columns:
            renamed += "*"
        headers[frame.columns.tolist().index(name)] = renamed
        frame = frame.rename(columns={name: renamed})
        notify([f"The input's column {name!r} is written as {renamed!r}."])
    write_table(pd.concat([frame, added], axis=1), out, [*headers, *added.columns])
    state = "" if model.card["confirmed"] else " No bound on this model's gaps is confirmed."
    say(f"Scored {counted(len(added), 'row')} into {out}.{state}")
