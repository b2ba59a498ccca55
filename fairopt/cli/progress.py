"""What `run` prints while a study runs, and when it is done."""

from fairopt.cli.front import show_trials
from fairopt.cli.output import notify, say, show
from fairopt.data.dataset import Dataset
from fairopt.search.observer import Observer
from fairopt.storage.study import Study
from fairopt.storage.summary import digest, unpenalised_gaps


class Narrator(Observer):
    """The unpenalised gaps, then the front as soon as it is known."""

    def __init__(self) -> None:
        self._has_shown_gaps = False

    def started(self, study: Study) -> None:
        if done := len(study.trials):
            say(f"Continuing {study.name!r} from its {done:,} stored trials.")

    def stored_round(self, study: Study) -> None:
        if not self._has_shown_gaps:
            notify(study.notices[len(study.metadata.notices) :])
            say(unpenalised_gaps(study)[0])
            self._has_shown_gaps = True

    def finished(self, study: Study, dataset: Dataset) -> None:
        trials = study.trials
        if failed := int(trials.failed.sum()):
            notify([f"{failed} of the trials failed: they diverged, or missed the decision rate."])
        if levelled := int(trials.levels_down.sum()):
            notify([f"{levelled} of the trials level down, so they are on no front."])
        show(f"\n{study.name}: {len(trials.front())} of {len(trials)} trials are on the front.\n")
        show_trials(study, digest(study))
        say("Explaining the models and logging to MLflow...")
