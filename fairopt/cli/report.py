"""`report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from fairopt.cli import options
from fairopt.cli.options import option
from fairopt.cli.output import notify
from fairopt.cli.pages import check_page_path, save_page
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
    from fairopt.reports.report import report_page
    from fairopt.selection.picking import Request, featured, select
    from fairopt.storage.home import Home

    out = check_page_path(out or Path("report.html"), force)
    study = Home(home).open_with_trials(name)
    trial = featured(study) if trial is None else select(study, Request(trial=trial))["trial"]
    if trial is not None:
        explain_from_the_table(study, [*study.trials.landmarks().values(), trial])
    save_page(report_page(study, trial), out)


def explain_from_the_table(study: "Study", numbers: list[int]) -> None:
    """A study holds no feature rows, so a model that it has not explained needs the table again."""
    from fairopt.io.builtin import load_table
    from fairopt.search.explaining import Evidence, explain_trials, unexplained
    from fairopt.search.opening import dataset_of

    if not unexplained(study, numbers):
        return
    try:
        dataset = dataset_of(study, load_table(study.config), study.config)
        if dataset.fingerprint() != study.metadata.fingerprint:
            raise InputError("It has changed since the study ran.")
    except InputError as cause:
        reason = cause if study.config.data else "The study was run from Python."
        if not all(map(study.explanation, numbers)):
            notify(
                [f"The model's SHAP values need the study's table, so they are left out. {reason}"]
            )
        return
    explain_trials(study, Evidence.of(dataset), numbers)
