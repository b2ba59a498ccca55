"""`GuidedSampler`: an Optuna sampler for objectives that change smoothly with the parameters."""

import threading
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution
from optuna.search_space import intersection_search_space
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState
from scipy.interpolate import RBFInterpolator

from fairopt.metrics.smoothing import smooth
from fairopt.search.guide import Surrogate, propose, scattered
from fairopt.search.space import SearchSpace

SIGNED_GAPS = "signed_gaps"
_MOST_POINTS = 400
_SMOOTHINGS = (1e-9, 1e-4, 1e-2, 1.0)
_TURN = threading.Lock()


class GuidedSampler(optuna.samplers.BaseSampler):
    """Fits a smooth surrogate to the trials, and samples where the front should grow most.

    It works from objective values alone, for one objective or several. An objective that is the
    absolute value of something smooth has a kink at its best, which the sampler finds sooner if
    it is told the sign. Give a list with an entry for each objective, None where there is no sign:

        trial.set_user_attr("signed_gaps", [None, rate_a - rate_b])
        return accuracy, abs(rate_a - rate_b)

    It avoids what breaks a `trial.set_constraint`. Its draws depend on the seed and the study's
    trials alone, so a stored study resumes as if it had not stopped.

    Args:
        seed: Makes the draws repeatable.
        batch_size: How many trials are asked for before any is told. They are planned together.
    """

    def __init__(self, seed: int | None = None, batch_size: int = 1) -> None:
        self.seed = int(np.random.default_rng().integers(2**31)) if seed is None else seed
        self.batch_size = batch_size
        self._planned: list[dict[str, Any]] = []
        self._planned_for: object = None

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        shared = intersection_search_space(study.get_trials(deepcopy=False))
        return {name: one for name, one in shared.items() if not one.single()}

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        if not search_space:
            return {}
        with _TURN:
            trials = study.get_trials(deepcopy=False)
            state = study.study_name, sum(one.state.is_finished() for one in trials), search_space
            if state != self._planned_for or not self._planned:
                self._planned, self._planned_for = self._plan(study, trial, search_space), state
            return self._planned.pop(0) if self._planned else {}

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        space = SearchSpace.of_distributions({param_name: param_distribution})
        random = np.random.default_rng([self.seed, trial.number, zlib.crc32(param_name.encode())])
        return space.parameters(random.random((1, 1)))[0][param_name]

    def _plan(
        self, study: optuna.Study, trial: FrozenTrial, distributions: dict[str, BaseDistribution]
    ) -> list[dict[str, Any]]:
        space, count = SearchSpace.of_distributions(distributions), self.batch_size
        trials = [t for t in study.get_trials(False) if distributions.keys() <= t.params.keys()]
        done = [t for t in trials if t.state == TrialState.COMPLETE and np.isfinite(t.values).all()]
        fewest = 2 * len(space.axes) + 2
        if len(done) < fewest:  # One even design, whichever trials ask for its points.
            design = scattered(
                space, fewest + trial.number + count, np.random.default_rng(self.seed)
            )
            order = np.random.default_rng(self.seed).permutation(len(design))
            design = design[order] if len(space.axes) == 1 else design
            return space.parameters(design[trial.number :][:count])
        pending = [t.params for t in trials if t.state in (TrialState.RUNNING, TrialState.FAIL)]
        random = np.random.default_rng([self.seed, trial.number])
        surrogate = _surrogate(space, done[-_MOST_POINTS * 5 :], study.directions)
        return space.parameters(propose(space, surrogate, space.points(pending), count, random))


def _surrogate(
    space: SearchSpace, trials: Sequence[FrozenTrial], directions: Sequence[StudyDirection]
) -> Surrogate:
    points, count = space.points([trial.params for trial in trials]), len(directions)
    signs = np.array([-1 if way == StudyDirection.MAXIMIZE else 1 for way in directions])
    signed = np.array([t.user_attrs.get(SIGNED_GAPS) or [None] * count for t in trials], float)
    if signed.shape != (len(trials), count):
        raise ValueError(f"The user attribute {SIGNED_GAPS!r} needs an entry for each objective.")
    has_sign = np.isfinite(signed).all(axis=0)
    outputs = np.where(has_sign, signed, np.array([trial.values for trial in trials]) * signs)
    violations = [max(trial.constraints.values(), default=0) for trial in trials]
    predict = _interpolator(points, np.column_stack([outputs, violations]))
    # A constraint that is only ever 0 or 1 is taken to change halfway.
    allowed = 0.5 if set(violations) <= {0, 1} else 0.0

    def costs(at: np.ndarray) -> np.ndarray:
        found = predict(at)
        values = np.where(has_sign, np.abs(found[:, :-1]), found[:, :-1])
        values = np.where(found[:, -1:] > allowed, np.nan, values)
        return values if count > 1 else np.column_stack([values, np.zeros(len(at))])

    return Surrogate(points, costs, list(signed.T[has_sign]))


def _interpolator(points: np.ndarray, outputs: np.ndarray) -> Any:
    """Cubic radial basis functions, smoothed as much as held-out trials call for."""
    if len(points) > _MOST_POINTS:
        return lambda at: smooth(points, outputs, at, neighbours=4 * points.shape[1] + 2)
    scales, held_out = outputs.std(axis=0) + 1e-300, np.arange(len(points)) % 4 == 3

    def fitted(rows: np.ndarray | slice, smoothing: float) -> Any:
        return RBFInterpolator(points[rows], outputs[rows], smoothing=smoothing, kernel="cubic")

    def error(smoothing: float) -> float:
        misses = fitted(~held_out, smoothing)(points[held_out]) - outputs[held_out]
        return float(np.abs(misses / scales).mean())

    try:
        return fitted(slice(None), min(_SMOOTHINGS, key=error))
    except np.linalg.LinAlgError, ValueError:  # The points lie in a plane.
        return lambda at: smooth(points, outputs, at, neighbours=len(points))
