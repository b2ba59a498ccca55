"""`report`, `compare` and `audit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fairopt.cli import options
from fairopt.cli.options import option
from fairopt.cli.output import notify, say, show, show_json, show_table
from fairopt.errors import InputError
from fairopt.measures.wording import with_interval

if TYPE_CHECKING:
    from fairopt.store.study import Study

Page = Annotated[Path | None, option("--out", "FILE", "The page to write.")]


def report(
    name: options.StudyName,
    out: Page = None,
    trial: Annotated[
        int | None, option("--trial", "N", "Default: the last one selected, or else the knee.")
    ] = None,
    force: options.Force = False,
    home: options.HomeOption = None,
) -> None:
    """Write a page on what a study's models do to each group. Default: report.html."""
    from fairopt.cli.pages import check_page_path
    from fairopt.files import write_text
    from fairopt.reporting.report import report_page
    from fairopt.store.home import Home
    from fairopt.store.selection import Request, featured, select

    out = check_page_path(out or Path("report.html"), force)
    study = Home(home).open_with_trials(name)
    chosen = featured(study)
    if trial is not None and not (chosen and chosen["trial"] == trial):
        chosen = select(study, Request(trial=trial))
    if chosen:
        _explain(study, [*study.trials.landmarks().values(), chosen["trial"]])
    write_text(out, report_page(study, chosen))
    say(f"Wrote {out}.")


def _explain(study: "Study", numbers: list[int]) -> None:
    """A study holds no feature rows, so a model that it has not explained needs the table again."""
    if all(study.explanation(number) for number in numbers):
        return
    from fairopt.data.builtin import load_table
    from fairopt.search.explaining import explain_trials
    from fairopt.search.opening import dataset_of

    try:
        dataset = dataset_of(study, load_table(study.config), study.config)
        if dataset.fingerprint() != study.metadata.fingerprint:
            raise InputError("It has changed since the study ran.")
    except InputError as cause:
        reason = cause if study.config.data else "The study was run from Python."
        notify([f"The model's SHAP values need the study's table, so they are left out. {reason}"])
        return
    explain_trials(study, dataset, numbers)


def compare(
    names: Annotated[list[str], typer.Argument(metavar="NAME...", help="The studies.")],
    out: Page = None,
    gap: Annotated[
        str | None, option("--gap", "GAP", "Default: the first that all searched.")
    ] = None,
    force: options.Force = False,
    as_json: options.AsJson = False,
    tracking_uri: options.TrackingUri = None,
    home: options.HomeOption = None,
) -> None:
    """Overlay fronts: of studies, or of one's methods or repeats. Default: compare.html."""
    from fairopt.cli.pages import check_page_path, deliver_page
    from fairopt.reporting import comparison
    from fairopt.reporting.connection import Destination
    from fairopt.store.home import Home

    out, studies = check_page_path(out or Path("compare.html"), force), Home(home)
    repeats = {name: [studies.open(n) for n in studies.repeats(name)] for name in names}
    figures, page = comparison.compare(list(map(studies.open_with_trials, repeats)), gap, repeats)
    notify(figures["notes"])
    if as_json:
        show_json(figures)
    else:
        fronts, objective = figures["fronts"], figures["objective"]
        header = ["front", "area", "difference"]
        header += [
            f"{objective} at {figures['gap']} {one['limit']:g}" for one in fronts[0]["at_gaps"]
        ]
        rows = [
            [
                front["name"],
                *(with_interval(front, key, "", "-") for key in ("area", "area_difference")),
            ]
            + [with_interval(pick, objective, absent="-") for pick in front["at_gaps"]]
            for front in fronts
        ]
        show_table(header, rows, left=[0])
    deliver_page(
        page,
        out,
        Destination.of(studies, tracking_uri),
        "comparisons",
        ", ".join(names)[:200],
        figures,
    )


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
    from fairopt.data.reading import read_table
    from fairopt.data.table import possible_columns

    wanted = [name for rule in sensitive or [] for name in possible_columns(rule)]
    wanted += filter(None, [decision, target, weight, entity])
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
