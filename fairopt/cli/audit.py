"""`audit`."""

from pathlib import Path
from typing import Annotated

import typer

from fairopt.cli import options
from fairopt.cli.options import option
from fairopt.cli.output import notify, show, show_json, show_table
from fairopt.metrics.wording import with_interval


def audit(
    file: Annotated[Path, typer.Argument(help="A table with a column of decisions.")],
    decision: Annotated[str, option("--decision", "COL", "The decisions.")],
    sensitive: options.Sensitive = None,
    positive: options.Positive = None,
    favourable: options.Favourable = None,
    target: Annotated[
        str | None, option("--target", "COL", "True outcomes, for error rates.")
    ] = None,
    target_positive: Annotated[
        list[str] | None,
        option("--target-positive", "VALUE", "If the outcomes have words of their own."),
    ] = None,
    weight: options.Weight = None,
    entity: options.Entity = None,
    reference: options.Reference = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    missing: options.Missing = None,
    as_json: options.AsJson = False,
) -> None:
    """Measure any file of decisions by group, with no training."""
    from fairopt import auditing
    from fairopt.io.reading import read_table

    wanted = [*(sensitive or []), decision, target, weight, entity]
    result = auditing.audit_table(
        read_table(file, wanted, sheet=sheet, encoding=encoding, decimal=decimal),
        decision=decision,
        sensitive=sensitive or [],
        positive=positive or None,
        favourable=favourable,
        target=target,
        target_positive=target_positive or None,
        missing=missing,
        weight=weight,
        entity=entity,
        reference=reference,
    )
    notify(result.notices)
    if as_json:
        show_json({"groups": result.records, "gaps": result.gaps, "notices": result.notices})
        return
    for attribute, gaps in result.gaps.items():
        records = [record for record in result.records if record["attribute"] == attribute]
        _show_groups(attribute, records, ["tpr", "fpr"] if target else [])
        names = ["dp", "impact_ratio", *(["eo", "eodds"] if target else [])]
        show(", ".join(f"{name} {with_interval(gaps, name, '')}" for name in names) + "\n")
    show("Ranges are 95% intervals. p is Fisher's test against the reference group, marked *.")


def _show_groups(attribute: str, records: list[dict[str, object]], more: list[str]) -> None:
    rows = [
        [
            f"{record['group']}{' *' if record['group'] == record['against'] else ''}",
            record["count"],
            *(with_interval(record, name, "", "-") for name in ("selection_rate", "impact_ratio")),
            None if record["p_value"] is None else f"{record['p_value']:.2g}",
            *(with_interval(record, name, "", "-") for name in more),
            "too few to judge" if record["is_small"] else "",
        ]
        for record in records
    ]
    show_table(
        [attribute, "count", "selection_rate", "impact_ratio", "p", *more, ""], rows, left=[0]
    )
