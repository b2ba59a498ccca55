"""Arguments and options that several commands share."""

import re
from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from fairopt.config import StudyConfig, assignments, declared
from fairopt.errors import InputError, listing

Command = Callable[..., None]
# The first of these words in a setting's annotation gives its option's type.
_KINDS: dict[str, Any] = {"list": list[str], "dict": list[str], "str": str, "Literal": str}
_KINDS |= {"bool": bool, "int": int, "float": float}


def option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, show_default=False)


def switch(flag: str, text: str) -> Any:
    return typer.Option(flag, help=text)


def flag_of(key: str) -> Any:
    """The option for one of a study's settings."""
    metadata = declared(key)
    name = (metadata["flag"] or key).replace("_", "-")
    if not metadata["metavar"]:
        return typer.Option(
            f"--{name}/--no-{name}", help=metadata["description"], show_default=False
        )
    return option(f"--{name}", metadata["metavar"], metadata["description"])


def with_settings(command: Command) -> Command:
    """Give a command that takes `**settings` an option for each of a study's."""
    own = [p for p in signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
    added = []
    for key, field in StudyConfig.model_fields.items():
        if field.description:
            words = re.findall(r"\w+", str(field.annotation))
            kind: Any = next(kind for word, kind in _KINDS.items() if word in words)
            annotation = Annotated[kind | None, flag_of(key)]
            added.append(
                Parameter(key, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            )
    last = [p.replace(kind=p.KEYWORD_ONLY) for p in own[1:]]
    command.__signature__ = Signature([own[0], *added, *last])  # type: ignore[attr-defined]
    command.__annotations__ = {p.name: p.annotation for p in (*own, *added)}
    return command


def stated_limits(
    max_gap: list[str] | None,
    min_ratio: float | None,
    floor: list[str] | None,
    ceiling: list[str] | None,
) -> dict[str, Any]:
    """As `Limits` takes them. Of two limits on one measure, the tighter counts."""
    found: dict[str, Any] = {"min_ratio": min_ratio}
    for key, texts, example in (
        ("max_gap", max_gap, "dp=0.05"),
        ("floor", floor, "tpr=0.6"),
        ("ceiling", ceiling, "fpr=0.1"),
    ):
        try:
            pairs = [(name, float(number)) for name, number in assignments(texts, example)]
        except ValueError:
            raise InputError(
                f"--{key.replace('_', '-')} takes a name and its limit, such as {example}; "
                f"got {listing(texts or [])}."
            ) from None
        found[key] = dict(pairs) | dict(sorted(pairs, key=lambda p: p[1], reverse=key != "floor"))
    return found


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
Page = Annotated[Path | None, option("--out", "FILE", "The page to write.")]
AsJson = Annotated[bool, switch("--json", "Print JSON.")]
Force = Annotated[bool, switch("--force", "Replace a file that fairopt did not write.")]
Reference = Annotated[list[str] | None, flag_of("reference")]
MaxGap = Annotated[
    list[str] | None, option("--max-gap", "GAP=LIMIT", "Such as dp=0.05. Can be repeated.")
]
MinRatio = Annotated[
    float | None, option("--min-ratio", "R", "The least impact ratio, such as 0.8.")
]
Floor = Annotated[list[str] | None, flag_of("floor")]
Ceiling = Annotated[list[str] | None, flag_of("ceiling")]
ModelFolder = Annotated[Path, typer.Argument(help="A folder that `select` wrote.")]
Sheet = Annotated[str | None, flag_of("sheet")]
Encoding = Annotated[str | None, flag_of("encoding")]
Decimal = Annotated[str | None, flag_of("decimal")]
Dates = Annotated[str | None, flag_of("dates")]
Missing = Annotated[list[str] | None, flag_of("missing")]
Positive = Annotated[list[str] | None, flag_of("positive")]
Favourable = Annotated[str | None, flag_of("favourable")]
Sensitive = Annotated[list[str] | None, flag_of("sensitive")]
Weight = Annotated[str | None, flag_of("weight")]
Entity = Annotated[str | None, flag_of("entity")]
