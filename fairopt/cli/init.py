"""`init`: a commented study file for a user's table."""

import json
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from fairopt.cli import options
from fairopt.cli.options import option
from fairopt.cli.output import command, notify, show
from fairopt.errors import InputError

_TEMPLATE = """\
# A fairopt study. Lines that start with # are off. Flags of `fairopt run` override this file.
# The table's columns: {columns}
data = {data}
{reading}
# The column to predict. These have two values: {binary}
{target}
# The value that means yes, or a range such as "10..20". The target holds: {values}
{positive}
# The value that a person would want, if it is not the positive one (as with default or dropout).
{favourable}

# The groups, which are never features: "race", "race=White,Black", "age=25..60" or "age:25,60".
{sensitive}
# Audited and never features, but they don't steer the search.
# protected = []

# Leave out what is not known when the decision is made.
# drop = []
# Numbers that are really codes. Whole numbers with few values: {codes}
# categorical = []

# What to narrow: "dp" (selection rates), "eo" (equal opportunity), "eodds" or "impact_ratio".
gaps = ["dp"]
# Compare a column's groups with one of them alone, or set every group a least rate.
# reference = ["sex=male"]
# floor = {{ tpr = 0.6 }}

# The column of your own model's scores to start from, and rules for every decision.
# base_score = ""
# increasing = []
# decreasing = []
# What a false positive and a false negative cost: numbers or columns.
# costs = {{ fp = 1, fn = 5 }}
# The fixed share that gets the positive label, or "same" for the unpenalised model's.
# decision_rate = 0.2
# methods = ["mlp"]
# trials = 64
# seed = 0
"""


def init(
    file: Annotated[Path, typer.Argument(help="The table.")],
    target: Annotated[str | None, option("--target", "COL", "The column to predict.")] = None,
    positive: options.Positive = None,
    favourable: options.Favourable = None,
    sensitive: options.Sensitive = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    out: Annotated[
        Path | None, option("--out", "FILE", "Default: the table's stem, .toml.")
    ] = None,
) -> None:
    """Write a commented study file for a table."""
    from fairopt.config import name_from
    from fairopt.data.table import split_specification
    from fairopt.data.text import levels_of
    from fairopt.files import write_text
    from fairopt.io.reading import read_table

    out = out or Path(f"{name_from(file)}.toml")
    if out.suffix != ".toml" or out.exists():
        raise InputError(f"Can't write {out}: name a new file that ends in .toml with --out.")
    wanted = [*(sensitive or []), target]
    table = read_table(file, wanted, sheet=sheet, encoding=encoding, decimal=decimal)
    notify(table.notices)
    for rule in sensitive or []:
        split_specification(rule, table)
    target = target and table.find(target)
    values = {name: levels_of(cells).names for name, cells in table.frame.head(20_000).items()}
    codes = [
        n for n, found in values.items() if 2 < len(found) <= 30 and all(map(str.isdecimal, found))
    ]
    yes = positive[0] if positive and len(positive) == 1 else positive or None
    stated = {"target": target, "positive": yes, "favourable": favourable}
    reading = {"sheet": sheet, "encoding": encoding, "decimal": decimal}
    text = _TEMPLATE.format(
        data=_toml(Path(os.path.relpath(file.resolve(), out.resolve().parent)).as_posix()),
        reading="".join(f"{k} = {_toml(v)}\n" for k, v in reading.items() if v),
        columns=_some(list(values), 40),
        binary=_some([name for name, found in values.items() if len(found) == 2]),
        values=_some(values[target]) if target else "(no target yet)",
        codes=_some(codes),
        sensitive=f"sensitive = {_toml(sensitive)}" if sensitive else '# sensitive = [""]',
        **{k: f'# {k} = ""' if v is None else f"{k} = {_toml(v)}" for k, v in stated.items()},
    )
    write_text(out, text)
    missing = [name for name, value in (("target", target), ("sensitive", sensitive)) if not value]
    step = f"Set {' and '.join(missing)} in it, then run" if missing else "Next"
    show(f"Wrote {out}. {step}: {command('run', out)}")


def _toml(value: Any) -> str:
    """JSON's strings and lists are TOML's too, and have no line break to end a comment early."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _some(names: list[str], most: int = 12) -> str:
    return ", ".join([*map(_toml, names[:most]), *["..."] * (len(names) > most)]) or "none"
