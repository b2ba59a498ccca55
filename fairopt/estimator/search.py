"""`FairSearch`: a study as a scikit-learn estimator."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from fairopt.config import Machines, StudyConfig, Value, Values, build_config
from fairopt.data.labels import read_labels
from fairopt.data.table import Table, as_table
from fairopt.errors import InputError, NoModelFound, as_keywords, in_python_terms, warn
from fairopt.estimator.arguments import GUESSED, as_column, join
from fairopt.model.served import FairModel
from fairopt.reporting.connection import Address, Destination, without_secrets
from fairopt.search.loop import run_study
from fairopt.search.observer import Observer
from fairopt.search.opening import dataset_for
from fairopt.store.consequences import find_reference
from fairopt.store.home import Home
from fairopt.store.selection import Request
from fairopt.store.serving import chosen_model
from fairopt.store.summary import unpenalised_gaps

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NEED_A_FAVOURABLE = {"eo", "impact_ratio"}
Names = str | Sequence[str] | None


class FairSearch(ClassifierMixin, BaseEstimator):
    """Search for the accuracy-fairness front, in the manner of `GridSearchCV`.

    The keywords are the command line's options; `docs/python.md` lists them. Nothing is
    written unless `home` is given. After `fit`, `front_` and `trials_` are DataFrames,
    `notices_` lists what was done to the data, and `predict` uses the model that `max_gap`,
    `min_ratio` or `max_accuracy_loss` selects, or else the knee of the front.
    """

    __metadata_request__fit = {"sensitive_features": True}  # noqa: RUF012

    def __init__(
        self,
        gaps: Names = "dp",
        *,
        method: Names = "mlp",
        n_trials: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        max_gap: Mapping[str, float] | None = None,
        min_ratio: float | None = None,
        max_accuracy_loss: float | None = None,
        confidence: float = 0.95,
        reference: str | None = None,
        objective: str | None = None,
        decision_rate: float | None = None,
        positive: Values | None = None,
        negative: Values | None = None,
        favourable: Value | None = None,
        sensitive: Names = None,
        separately: bool = False,
        protected: Names = None,
        drop: Names = None,
        keep: Names = None,
        categorical: Names = None,
        numeric: Names = None,
        missing: Values | None = None,
        decimal: str | None = None,
        dates: str | None = None,
        entity: str | None = None,
        incumbent: str | None = None,
        eo_rate: str | None = None,
        resample: str | None = None,
        penalise: bool = False,
        sampler: str = "guided",
        round_size: int | None = None,
        cross_fit: bool | None = None,
        network: Mapping[str, Any] | None = None,
        ranges: Mapping[str, tuple[float, float]] | None = None,
        home: str | os.PathLike[str] | None = None,
        name: str = "study",
        tracking_uri: str | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
        device: str = "auto",
    ) -> None:
        self.gaps = gaps
        self.method = method
        self.n_trials = n_trials
        self.random_state = random_state
        self.max_gap = max_gap
        self.min_ratio = min_ratio
        self.max_accuracy_loss = max_accuracy_loss
        self.confidence = confidence
        self.reference = reference
        self.objective = objective
        self.decision_rate = decision_rate
        self.positive = positive
        self.negative = negative
        self.favourable = favourable
        self.sensitive = sensitive
        self.separately = separately
        self.protected = protected
        self.drop = drop
        self.keep = keep
        self.categorical = categorical
        self.numeric = numeric
        self.missing = missing
        self.decimal = decimal
        self.dates = dates
        self.entity = entity
        self.incumbent = incumbent
        self.eo_rate = eo_rate
        self.resample = resample
        self.penalise = penalise
        self.sampler = sampler
        self.round_size = round_size
        self.cross_fit = cross_fit
        self.network = network
        self.ranges = ranges
        self.home = home
        self.name = name
        self.tracking_uri = tracking_uri
        self.workers = workers
        self.scheduler = scheduler
        self.device = device

    @in_python_terms
    def fit(
        self,
        X: Any,
        y: Any,
        *,
        sensitive_features: Any = None,
        sample_weight: Any = None,
        split: Any = None,
        entity: Any = None,
    ) -> Self:
        """Run the study. Each keyword takes one value for each row, or names a column of `X`."""
        if y is None:
            raise InputError("FairSearch requires y to be passed, but the target y is None.")
        request = Request(
            None,
            self.max_gap,
            self.min_ratio,
            self.max_accuracy_loss,
            self.confidence,
            self.reference,
        )
        features = as_table(X)
        roles = {"weight": sample_weight, "split": split, "entity": entity}
        table, settings = join(features, y, sensitive_features, roles, self._settings())
        self._is_guess = settings.pop(GUESSED, False)
        config = build_config(settings)
        self._refuse_a_guess([*config.gaps, *request.limits])
        home = None if self.home is None else Home(self.home)
        observers = self._observers(home)
        dataset = dataset_for(table, config, home)
        find_reference(dataset.yardstick.layout, self.reference)  # A mistake shows before the work.
        machines = Machines.build({name: getattr(self, name) for name in Machines.model_fields})
        self.study_ = run_study(config, dataset, home, observers, machines)
        trials = self.study_.trials
        self.trials_ = _frame(self.study_.records())
        self.front_ = self.trials_.iloc[trials.front()].reset_index(drop=True)
        self.incumbent_ = self.study_.incumbent
        self.objective_ = trials.objective
        self.classes_ = dataset.labels.classes
        self.n_features_in_ = features.frame.shape[1]
        self._names = features.frame.columns.tolist()
        if isinstance(X, pd.DataFrame) and self._names == X.columns.tolist():
            self.feature_names_in_ = np.array(self._names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        line, is_doubtful = unpenalised_gaps(self.study_)
        notices = self.study_.notices + [line] * is_doubtful
        if config.favourable is None and _NEED_A_FAVOURABLE & {*config.gaps, *request.limits}:
            notices.append(
                f"{dataset.labels.positive!r} is taken as the outcome that a person would want, "
                "which decides what eo and the impact ratio compare. --favourable changes that."
            )
        self.notices_ = list(map(as_keywords, notices))
        for notice in self.notices_:
            warn(notice)
        self._own: FairModel | NoModelFound
        try:
            self._own = chosen_model(self.study_, request)
            if request.limits or request.max_accuracy_loss is not None:
                self.study_.note_selection(self._own.card)
        except NoModelFound as outcome:
            self._own = outcome
        return self

    @in_python_terms
    def model(self, trial: int) -> FairModel:
        """One trial's model, with nothing confirmed about it."""
        check_is_fitted(self)
        return chosen_model(self.study_, Request(trial=trial))

    @in_python_terms
    def select(
        self,
        *,
        max_gap: Mapping[str, float] | None = None,
        min_ratio: float | None = None,
        max_accuracy_loss: float | None = None,
        confidence: float | None = None,
        reference: str | None = None,
        skip_small_groups: bool = False,
    ) -> FairModel:
        """Choose as `fairopt select` does, or raise `NoModelFound`. With no limit, the knee."""
        check_is_fitted(self)
        level = self.confidence if confidence is None else confidence
        reference = reference or self.reference
        request = Request(
            None, max_gap, min_ratio, max_accuracy_loss, level, reference, skip_small_groups
        )
        self._refuse_a_guess(request.limits)
        model = chosen_model(self.study_, request)
        self.study_.note_selection(model.card)
        for warning in model.card["warnings"]:
            warn(warning)
        return model

    @property
    @in_python_terms
    def model_(self) -> FairModel:
        """The model that `predict` uses."""
        check_is_fitted(self)
        if isinstance(self._own, NoModelFound):
            raise self._own
        return self._own

    def predict(self, X: Any) -> np.ndarray:
        return self.model_.predict(self._named(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.model_.predict_proba(self._named(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, with `y` read as it was in `fit`."""
        predicted = self.predict(X)
        config = self.study_.config
        _, labels = read_labels(
            Table(as_column(y, "y", len(predicted)).to_frame("y")),
            "y",
            positive=self.model_.labels.positive if config.positive is None else config.positive,
            negative=config.negative,
            notices=[],
            may_be_absent=True,
        )
        weights = (labels >= 0) * (1 if sample_weight is None else np.asarray(sample_weight))
        is_right = (predicted == self.model_.labels.positive) == (labels == 1)
        return float(np.average(is_right, weights=weights))

    def plot_front(self) -> "Figure":
        """Draw the front on a new pyplot figure, and return the figure."""
        from matplotlib import pyplot

        from fairopt.reporting.front_plot import front_plot

        check_is_fitted(self)
        return front_plot(self.study_, pyplot.figure())

    def __setattr__(self, name: str, value: Any) -> None:
        is_plain = name in ("tracking_uri", "scheduler") and type(value) is str
        is_secret = is_plain and without_secrets(value) != value
        super().__setattr__(name, Address(value) if is_secret else value)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "study_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _refuse_a_guess(self, gaps: Iterable[str]) -> None:
        if self._is_guess and (doubtful := sorted(_NEED_A_FAVOURABLE.intersection(gaps))):
            raise InputError(
                f"{doubtful[0]} depends on which label a person would want, and the labels don't "
                "tell. Say which with --favourable"
            )

    def _settings(self) -> dict[str, Any]:
        keywords = self.get_params(deep=False)
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        keywords |= {"methods": self.method, "trials": self.n_trials, "seed": int(seed)}
        return {
            key: value.tolist() if hasattr(value, "tolist") else value
            for key, value in keywords.items()
            if key in StudyConfig.model_fields and value is not None
        }

    def _observers(self, home: Home | None) -> list[Observer]:
        if home is None and self.tracking_uri:
            raise InputError("tracking_uri needs home= too: MLflow shows what the home stores.")
        if home is None:
            return []
        from fairopt.reporting.tracking import Tracker

        return [Tracker(Destination.of(home, self.tracking_uri))]

    def _named(self, X: Any) -> Table:
        """Columns match by name where both sides have names, and otherwise by position."""
        table = as_table(X)
        has_names = isinstance(X, pd.DataFrame) and isinstance(X.columns[0], str)
        if has_names and hasattr(self, "feature_names_in_"):
            return table
        if set(self.model_.columns) <= set(table.frame.columns) and not isinstance(X, np.ndarray):
            return table
        if table.frame.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {table.frame.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return Table(table.frame.set_axis(self._names, axis=1))


def _frame(records: list[dict[str, Any]]) -> pd.DataFrame:
    frame = pd.DataFrame(records)
    return frame.astype({name: float for name in frame if name.startswith(("val_", "test_"))})
