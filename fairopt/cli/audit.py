"""`audit`."""

from pathlib import Path
from typing import Annotated

import typer

from fairopt.cli import options
from fairopt.cli.options import option
from fairopt.cli.output import notify, show, show_json, show_table
from fairopt.cli.pages import check_page_path, write_page
from fairopt.metrics.wording import with_interval


def audit(
    file: Annotated[Path, typer.Argument(help="A table with a column of decisions or scores.")],
    decision: Annotated[str | None, option("--decision", "COL", "The decisions.")] = None,
    score: Annotated[
        str | None, option("--score", "COL", "Scores, to cut at their median.")
    ] = None,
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
    by: Annotated[
        str | None, option("--by", "COL", "Also audit each job, or other value, alone.")
    ] = None,
    min_share: Annotated[
        float | None, option("--min-share", "R", "List smaller groups, but in no ratio.")
    ] = None,
    out: options.Page = None,
    force: options.Force = False,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    missing: options.Missing = None,
    as_json: options.AsJson = False,
) -> None:
    """Measure any file of decisions by group, with no training."""
    from fairopt import auditing
    from fairopt.io.reading import read_table

    out = out and check_page_path(out, force)
    wanted = [*(sensitive or []), decision, score, by, target, weight, entity]
    result = auditing.audit_table(
        read_table(file, wanted, sheet=sheet, encoding=encoding, decimal=decimal),
        decision=decision,
        score=score,
        by=by,
        min_share=min_share,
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
    if out:
        write_page(out, "audit.html", audit=result, source=file.name, by=by, min_share=min_share)
    if as_json:
        show_json(result.to_json())
        return
    for name, part in [("", result), *result.by.items()]:
        if name:
            show(f"== {by}: {name} ==\n")
        if part.median is not None:
            show(f"selection_rate is the share above the median score, {part.median:.6g}.\n")
        has_errors = "tpr" in part.records[0]
        for attribute, gaps in part.gaps.items():
            records = [record for record in part.records if record["attribute"] == attribute]
            _show_groups(attribute, records, ["tpr", "fpr"] * has_errors)
            names = ["dp", "impact_ratio", *["eo", "eodds"] * has_errors]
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
            "under the least share"
            if record["is_excluded"]
            else "too few to judge"
            if record["is_small"]
            else "",
        ]
        for record in records
    ]
    show_table(
        [attribute, "count", "selection_rate", "impact_ratio", "p", *more, ""], rows, left=[0]
    )
