"""`report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from fairopt.cli import options
from fairopt.cli.options import option
from fairopt.cli.output import notify, say
from fairopt.errors import InputError

if TYPE_CHECKING:
    from fairopt.storage.study import Study


def report(
    name: options.StudyName,
    out: options.Page = None,
    trial: Annotated[
        int | None, option("--trial", "N", "Default: the last one selected, or else the knee.")
    ] = None,
    force: options.Force = False,
    home: options.HomeOption = None,
) -> None:
    """Write a page on what a study's models do to each group. Default: report.html."""
    from fairopt.cli.pages import check_page_path
    from fairopt.files import write_text
    from fairopt.reports.report import report_page
    from fairopt.selection.picking import Request, featured, select
    from fairopt.storage.home import Home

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
    from fairopt.io.builtin import load_table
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
