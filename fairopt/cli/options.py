"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, show_default=False)


def switch(flag: str, text: str) -> Any:
    return typer.Option(flag, help=text)


StudyName = Annotated[str, typer.Argument(metavar="NAME", help="A study, as `list` shows it.")]
HomeOption = Annotated[
    Path | None, option("--home", "DIR", "Where studies live. Default: $FAIROPT_HOME or ./mlruns.")
]
TrackingUri = Annotated[
    str | None,
    option(
        "--tracking-uri", "URI", "A team's MLflow. Default: $MLFLOW_TRACKING_URI or the home's own."
    ),
]
AsJson = Annotated[bool, switch("--json", "Print JSON.")]
Sheet = Annotated[str | None, option("--sheet", "NAME", "The workbook's sheet to read.")]
Decimal = Annotated[
    str | None, option("--decimal", ".|,", "The decimal mark, if the file leaves it in doubt.")
]
Encoding = Annotated[
    str | None, option("--encoding", "NAME", "A text file's encoding, such as cp1250 or gbk.")
]
Dates = Annotated[str | None, option("--dates", "ORDER", "day-first or month-first.")]
Missing = Annotated[
    list[str] | None, option("--missing", "[COL=]CODE", "A code for missing, such as age=999.")
]
Force = Annotated[bool, switch("--force", "Replace a file that fairopt did not write.")]
Positive = Annotated[
    list[str] | None, option("--positive", "VALUE", "A value that means yes, or a range: 10..20.")
]
Favourable = Annotated[
    str | None,
    option("--favourable", "VALUE", "The value that a person would want. Default: the positive."),
]
Sensitive = Annotated[
    list[str] | None,
    option("--sensitive", "COL", "Groups: race, race=White,Black, age=25..60 or age:25,60."),
]
Reference = Annotated[
    str | None, option("--reference", "COL=GROUP", "Compare each group with this one alone.")
]
Weight = Annotated[str | None, option("--weight", "COL", "Row weights.")]
Entity = Annotated[str | None, option("--entity", "COL", "Marks rows of one person or household.")]
