"""How the terminal, SHAP and MLflow follow a study."""

from typing import TYPE_CHECKING

from fairopt.storage.study import Study

if TYPE_CHECKING:
    from fairopt.data.dataset import Dataset


class Observer:
    """Each is called while the study is locked."""

    def started(self, study: Study) -> None:
        """The study is open."""

    def stored_round(self, study: Study) -> None:
        """A round is safely stored."""

    def finished(self, study: Study, dataset: "Dataset") -> None:
        """Every trial is stored."""
