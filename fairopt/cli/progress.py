"""What `run` prints while a study runs, and when it is done."""

from contextlib import ExitStack
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from fairopt.cli.front import show_trials
from fairopt.cli.output import notify, say, show
from fairopt.data.dataset import Dataset
from fairopt.progress import no_other_bar
from fairopt.search.observer import Observer
from fairopt.storage.study import Study
from fairopt.storage.summary import digest, unpenalised_gaps


class Narrator(Observer):
    """A progress bar, then the front as soon as it is known."""

    def __init__(self) -> None:
        columns = ("Trials", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
        self._bar = Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
        self._task = self._bar.add_task("")
        self._has_shown_gaps, self._only_bar = False, ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_bar()

    def started(self, study: Study, total: int) -> None:
        if done := len(study.trials):
            say(f"Continuing {study.name!r} from its {done:,} stored trials.")
        self._bar.update(self._task, total=total, completed=done)
        self._only_bar.enter_context(no_other_bar())
        self._bar.start()

    def stored_round(self, study: Study) -> None:
        if not self._has_shown_gaps:
            notify(study.notices[len(study.metadata.notices) :])
            say(unpenalised_gaps(study)[0])
            self._has_shown_gaps = True
        self._bar.update(self._task, completed=len(study.trials))

    def finished(self, study: Study, dataset: Dataset) -> None:
        trials = study.trials
        self._bar.update(self._task, total=len(trials))
        self._stop_bar()
        if failed := int(trials.failed.sum()):
            notify([f"{failed} of the trials failed: they diverged, or missed the decision rate."])
        if levelled := int(trials.levels_down.sum()):
            notify([f"{levelled} of the trials level down, so they are on no front."])
        show(f"\n{study.name}: {len(trials.front())} of {len(trials)} trials are on the front.\n")
        show_trials(study, digest(study))
        say("Explaining the models and logging to MLflow...")

    def _stop_bar(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()
        self._only_bar.close()
