"""`FairSearch`: a study as a scikit-learn estimator."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from optuna.samplers import RandomSampler
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fairopt.config import Machines, build_config
from fairopt.data.labels import read_labels
from fairopt.data.table import Table, as_table
from fairopt.errors import InputError, NoModelFound, as_keywords, in_python_terms, warn
from fairopt.estimator.arguments import GUESSED, as_column, join, table_of
from fairopt.estimator.keywords import SIGNATURE, settings_of
from fairopt.estimator.own_estimator import EstimatorScorer
from fairopt.metrics.gaps import GAPS
from fairopt.model.served import FairModel
from fairopt.progress import progress
from fairopt.search.explaining import Explainer, explain_trials
from fairopt.search.loop import run_search
from fairopt.search.observer import Observer
from fairopt.search.opening import dataset_for, repeats_of
from fairopt.search.study_samplers import copy_of, locks_in
from fairopt.selection.models import chosen_model
from fairopt.selection.picking import Request
from fairopt.storage.home import Home
from fairopt.storage.study import Study
from fairopt.storage.summary import unpenalised_gaps
from fairopt.tracking.connection import Address, Destination, without_secrets

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_NEED_A_FAVOURABLE = {name for name, gap in GAPS.items() if gap.needs_favourable}


class FairSearch(ClassifierMixin, BaseEstimator):
    """Search for the accuracy-fairness front, in the manner of `GridSearchCV`.

    Every setting of a study is a keyword; `methods`, `trials` and `seed` are `method`, `n_trials`
    and `random_state`. Nothing is written unless `home` is given. `predict` uses the model that
    `max_gap`, `min_ratio`, `floor` and `ceiling` confirm or that `max_accuracy_loss` selects, or
    else the knee of the front. `estimator` is your own classifier, for the trials to correct.

    Attributes:
        trials_: A DataFrame with a row for each trial.
        front_: The rows of `trials_` that are on the front, the best performer first.
        optuna_study_: The `optuna.Study` that the trials were asked from.
        repeats_: With `repeats`, the rows of every seed's front, and a `seed` column.
        notices_: What was done to the data.
        objective_: The measure of performance that was searched.
        estimator_: With `estimator`, the fitted one that the models correct.
        incumbent_: The incumbent's figures, if there is one.
    """

    __metadata_request__fit = {"sensitive_features": True}  # noqa: RUF012

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        given = SIGNATURE.bind(self, *arguments, **keywords)
        given.apply_defaults()
        for name, value in list(given.arguments.items())[1:]:
            setattr(self, name, value)

    __init__.__signature__ = SIGNATURE  # type: ignore[attr-defined]

    if TYPE_CHECKING:

        def __getattr__(self, keyword: str) -> Any: ...

    @in_python_terms()
    @progress("Searching")
    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        sensitive_features: Any = None,
        sample_weight: Any = None,
        split: Any = None,
        entity: Any = None,
    ) -> Self:
        """Run the study. Each keyword takes one value for each row, or names a column of `X`.

        `X` may also be the path of a file.
        """
        if y is None and self.target is None:
            raise InputError("FairSearch requires y to be passed, but the target y is None.")
        settings, extensions = settings_of(self.get_params(deep=False))
        features = table_of(X, y, sensitive_features, settings)
        roles = {"weight": sample_weight, "split": split, "entity": entity}
        table, settings = join(features, y, sensitive_features, roles, settings)
        self._is_guess = settings.pop(GUESSED, False)
        config = build_config(settings)
        keys = "max_gap", "min_ratio", "max_accuracy_loss", "confidence"
        request = Request(**{key: getattr(self, key) for key in keys})
        if self.max_accuracy_loss is None:
            request = replace(request, floor=config.floor, ceiling=config.ceiling)
        self._refuse_a_guess([*config.gaps, *request.limits])
        home = None if self.home is None else Home(self.home)
        explainer = Explainer()
        observers = self._observers(home, explainer)
        machines = Machines.build({name: getattr(self, name) for name in Machines.model_fields})
        studies: list[Study] = []
        for own in repeats_of(config):
            names = features.frame.columns.tolist()
            scorer = None if self.estimator is None else EstimatorScorer(self.estimator, own, names)
            dataset, first = dataset_for(table, own, home, scorer), next(iter(studies), None)
            request.check(dataset.spec)  # A mistake shows before the work.
            study, asked = run_search(own, dataset, home, observers, machines, extensions, first)
            studies.append(study)
            if first is None:
                self.study_, self.optuna_study_ = study, asked
                self._evidence = explainer.evidence
        fronts = [{"seed": s.config.seed} | r for s in studies for r in s.records(s.trials.front())]
        self.repeats_ = _frame(fronts)
        trials = self.study_.trials
        self.trials_ = _frame(self.study_.records())
        self.front_ = self.trials_.iloc[trials.front()].reset_index(drop=True)
        self.estimator_ = self.study_.estimator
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
                self._note(self._own)
        except NoModelFound as outcome:
            self._own = outcome
        return self

    @in_python_terms()
    def model(self, trial: int) -> FairModel:
        """One trial's model, with whatever `select` has confirmed about it."""
        check_is_fitted(self)
        return chosen_model(self.study_, Request(trial=trial))

    @in_python_terms()
    @progress("Selecting")
    def select(
        self,
        *,
        max_gap: Mapping[str, float] | None = None,
        min_ratio: float | None = None,
        max_accuracy_loss: float | None = None,
        confidence: float | None = None,
        reference: str | Sequence[str] | None = None,
        skip_small_groups: bool = False,
        floor: Mapping[str, float] | None = None,
        ceiling: Mapping[str, float] | None = None,
        register: str | None = None,
    ) -> FairModel:
        """Choose as `fairopt select` does, or raise `NoModelFound`. With no limit, the knee.

        With a `home` it is published to MLflow, and `register` names a registered model for it.
        """
        check_is_fitted(self)
        level = self.confidence if confidence is None else confidence
        if register is not None and self.home is None:
            raise InputError("register needs home= too: MLflow shows what the home stores.")
        request = Request(
            max_gap,
            min_ratio,
            floor,
            ceiling,
            max_accuracy_loss=max_accuracy_loss,
            confidence=level,
            reference=reference,
            skip_small_groups=skip_small_groups,
        )
        self._refuse_a_guess(request.limits)
        model = chosen_model(self.study_, request)
        self._note(model, register)
        for warning in model.card["warnings"]:
            warn(warning)
        return model

    @property
    @in_python_terms()
    def model_(self) -> FairModel:
        """The model that `predict` uses."""
        check_is_fitted(self)
        if isinstance(self._own, NoModelFound):
            raise self._own
        return self._own

    def predict(self, X: Any) -> np.ndarray:
        """The decisions of `model_`, in your own labels."""
        return self.model_.predict(self._named(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Its probabilities, in the order of `classes_`."""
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

    def plot_front(self, gap: str | None = None, *, ax: "Axes | None" = None) -> "Figure":
        """Draw the front against a gap, by default each searched one, and return the figure.

        Without `ax` it is a new pyplot figure, which also shows each group's rate.
        """
        from matplotlib import pyplot

        from fairopt.reports.front_plot import front_plot

        check_is_fitted(self)
        return front_plot(self.study_, gap, pyplot.figure() if ax is None else ax)

    def __setattr__(self, name: str, value: Any) -> None:
        is_plain = name in ("tracking_uri", "scheduler") and type(value) is str
        is_secret = is_plain and without_secrets(value) != value
        super().__setattr__(name, Address(value) if is_secret else value)

    def __sklearn_clone__(self) -> Self:
        plain = copy.copy(self).set_params(sampler=None)
        return BaseEstimator.__sklearn_clone__(plain).set_params(sampler=copy_of(self.sampler))

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "_evidence" in state:  # It holds people's rows.
            state["_evidence"] = None
        if (asked := state.get("optuna_study_")) and locks_in(asked.sampler):
            state["optuna_study_"] = copy.copy(asked)
            state["optuna_study_"].sampler = RandomSampler()
        return state

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "study_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def _note(self, model: FairModel, register: str | None = None) -> None:
        self.study_.note_selection(model.card)
        if self._evidence:
            explain_trials(self.study_, self._evidence, [model.card["trial"]])
        if self.study_.folder:
            from fairopt.tracking.tracker import publish_selection

            publish_selection(
                self.study_, Destination.of(Home(self.home), self.tracking_uri), register
            )

    def _refuse_a_guess(self, gaps: Iterable[str]) -> None:
        if self._is_guess and (doubtful := sorted(_NEED_A_FAVOURABLE.intersection(gaps))):
            raise InputError(
                f"{doubtful[0]} depends on which label a person would want, and the labels don't "
                "tell. Say which with --favourable"
            )

    def _observers(self, home: Home | None, explainer: Explainer) -> list[Observer]:
        if home is None and self.tracking_uri:
            raise InputError("tracking_uri needs home= too: MLflow shows what the home stores.")
        if home is None:
            return []
        from fairopt.tracking.tracker import Tracker

        return [explainer, Tracker(Destination.of(home, self.tracking_uri))]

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
    undefined = [
        n
        for n, kind in frame.dtypes.items()
        if kind.kind == "O" and n.startswith(("val_", "test_"))
    ]
    return frame.astype(dict.fromkeys(undefined, float)) if undefined else frame
