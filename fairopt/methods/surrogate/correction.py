"""The default method: an MLP with surrogate penalties, which corrects a shared base score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy.stats.qmc import Sobol

from fairopt.methods.interface import RULES, Axis, Task
from fairopt.methods.nn.batches import Schedule
from fairopt.methods.nn.layers import as_array
from fairopt.methods.nn.stack import Training
from fairopt.methods.surrogate.mlp import PenalisedMLP
from fairopt.methods.surrogate.plugin_solver import PluginSolver
from fairopt.methods.surrogate.teacher import MOST_TAUGHT_ROWS, Teacher, fit_teacher
from fairopt.methods.surrogate.trunk import HeadStack, Trunk, TrunkStack, Whitened, features_of
from fairopt.methods.terms import Term
from fairopt.metrics.thresholds import cut_for
from fairopt.model.base import Base
from fairopt.model.predictor import Predictor
from fairopt.storage.trials import Parameters

_PENALTIES_PER_TERM = 8
_HEAD_STEPS, _HEAD_BATCH, _HEAD_LEARNING_RATE = 80, 512, 0.08
# A monotone network has three kinds of unit, and its heads' features stay correlated.
_MONOTONE_HIDDEN, _MONOTONE_STEPS = (48, 24), 160


@dataclass(frozen=True)
class _Shared:
    """`out_of_fold` holds each fold's rows' features from its own copy of the trunk. `places` are
    the training rows' among them.
    """

    served: Trunk
    taught: Whitened
    out_of_fold: list[np.ndarray]
    places: np.ndarray


class CorrectedBase(PenalisedMLP):
    corrects_a_base = True
    rules = RULES
    learning_rate, weight_decay, smallest_batch, epochs = 0.02, 0.0, 256, 6
    most_rows, most_steps = MOST_TAUGHT_ROWS, 200
    # A teacher leaves little noise to average out, so Adam needs only a short memory.
    betas = (0.8, 0.9)

    def __init__(self, task: Task) -> None:
        self._is_monotone = bool(task.encoder.directions.any())
        self.hidden = _MONOTONE_HIDDEN if self._is_monotone else self.hidden
        super().__init__(task)
        self._shared: dict[tuple[object, ...], _Shared] = {}

    @cached_property
    def teacher(self) -> Teacher:
        return fit_teacher(self.task, self.projection, self.batches)

    @cached_property
    def solver(self) -> PluginSolver:
        return PluginSolver(self.task, self.batches.rows, self.teacher, self._centre)

    @cached_property
    def _centre(self) -> float:
        """The base's log-odds at the unpenalised model's threshold."""
        rate = self.task.config.fixed_rate
        return cut_for(self.teacher.log_odds, self.task.train.weights, rate) if rate else 0.0

    def base(self) -> Base:
        return self.teacher.base

    def base_out_of_fold(self) -> np.ndarray:
        return self.teacher.log_odds

    def axis_of(self, term: Term) -> Axis:
        if term.gap.is_level:
            return term.level_axis(self.solver.unpenalised_gap(term))
        axis = term.axis()
        if term.is_adaptive:
            widest = float(np.clip(1.1 * self.solver.unpenalised_gap(term), 0.02, 1))
            return replace(axis, likely=(0, widest), bend=widest)
        closing = self.solver.closing_weight(term)
        reach = 1.3 * abs(closing)
        if len(self.terms) > 1:  # Another λ can open a gap that starts closed, either way.
            reach = max(reach, 0.4 * axis.likely[1])
            return replace(axis, likely=(-reach, reach), bend=reach / 2)
        likely = (-0.05 * reach, reach) if closing > 0 else (-reach, 0.05 * reach)
        return replace(axis, likely=likely, bend=reach / 2)

    def first_trials(self) -> list[Parameters]:
        """With several λs, each alone on the way to closing its gap: the front's outer edges.

        Floors and ceilings are tried all at once, from just met to safely met.
        """
        closing = {
            t.parameter: self.solver.closing_weight(t) for t in self.terms if not t.is_adaptive
        }
        edges = [
            {name: float(f"{s * weight:.4g}")}
            for s in (0.9, 0.45, 0.7, 1.1)
            for name, weight in closing.items()
        ]
        levels = [term for term in self.terms if term.gap.is_level]
        met = [
            {t.parameter: round(float(t.allowed(t.past_the_limit(errors))), 4) for t in levels}
            for errors in (0.3, 1, 2, 3, 4) * bool(levels)
        ]
        return met + [edge | (met[3] if met else {}) for edge in edges if len(self.terms) > 1]

    def prepare(self) -> None:
        for shape, learning_rate in product(self.shapes, self.learning_rates):
            self._trunks({"hidden": shape, "learning_rate": learning_rate})

    def fit(self, batch: Sequence[Parameters]) -> list[Predictor]:
        return self.cross_fit(batch)[0]

    def cross_fit(self, batch: Sequence[Parameters]) -> tuple[list[Predictor], np.ndarray]:
        teacher, predictors = self.teacher, {}
        margins = np.empty((len(batch), len(teacher.folds)), np.float32)
        for members in self.by_recipe(batch):
            own = [batch[position] for position in members]
            shared, stack = self._trunks(own[0]), self.stack(own)
            stack.fit()
            heads = shared.taught.heads(as_array(stack.heads))
            # With no penalty there is nothing to learn, and Adam amplifies rounding errors.
            heads[[self._is_unpenalised(one) for one in own]] = 0
            by_fold = [
                heads[:, fold].astype(np.float32) @ rows.T
                for fold, rows in enumerate(shared.out_of_fold)
            ]
            margins[members] = np.hstack(by_fold).take(shared.places, axis=1) + teacher.log_odds
            for position, head in zip(members, heads[:, -1], strict=True):
                predictors[position] = shared.served.predictor(teacher.base, head)
        return [predictors[position] for position in range(len(batch))], margins

    def stack(self, batch: Sequence[Parameters]) -> HeadStack:
        rows = len(self.batches.rows)
        steps = _MONOTONE_STEPS if self._is_monotone else _HEAD_STEPS
        schedule = Schedule(rows, min(_HEAD_BATCH, rows), steps, self.task.config.seed)
        taught = self._taught(batch, schedule)
        training = replace(taught, learning_rate=_HEAD_LEARNING_RATE, weight_decay=0.0)
        return HeadStack(training, len(batch), self._trunks(batch[0]).taught)

    def _is_unpenalised(self, parameters: Parameters) -> bool:
        return all(parameters[term.parameter] == term.axis().unpenalised for term in self.terms)

    def _taught(self, batch: Sequence[Parameters], schedule: Schedule | None = None) -> Training:
        training = self.training(batch, schedule)
        self.batches.teach(self.teacher.soft_targets)
        training.outcome_loss.centre = self._centre
        if adaptive := [term for term in self.terms if term.is_adaptive]:
            training.outcome_loss.start_from(self.solver.multipliers(adaptive, batch))
        return training

    def _trunks(self, recipe: Parameters) -> _Shared:
        hidden = self.widths([recipe])[1:]
        rate = recipe.get("learning_rate", self.learning_rates[0])
        if (rate, *hidden) not in self._shared:
            self._shared[rate, *hidden] = self._train_trunks(hidden, rate)
        return self._shared[rate, *hidden]

    def _train_trunks(self, hidden: list[int], learning_rate: float) -> _Shared:
        axes, teacher = self.penalty_axes, self.teacher
        count = _PENALTIES_PER_TERM * min(len(axes), 2)
        points = Sobol(len(axes), scramble=False).random(count) + 0.5 / count
        spread = [
            {
                a.name: float(np.interp(at, (0, 1), a.likely))
                for a, at in zip(axes, point, strict=True)
            }
            | {"learning_rate": learning_rate}
            for point in points
        ]
        copies = len(teacher.soft_targets.membership)
        stack = TrunkStack(self._taught(spread), copies, count, hidden, self._is_monotone)
        stack.fit()
        trunks = [Trunk.of(stack.export(copy), self.projection) for copy in range(copies)]

        def features(own: list[Trunk], rows: np.ndarray | slice) -> np.ndarray:
            codes, log_odds = self.task.train.codes[rows], teacher.log_odds[rows]
            return features_of(own, self.task.encoder, codes, log_odds)

        out_of_fold = [features([one], teacher.folds == k)[0] for k, one in enumerate(trunks[:-1])]
        taught = Whitened(features(trunks, self.batches.chosen), stack.limits)
        return _Shared(
            trunks[-1], taught, out_of_fold, teacher.folds.argsort(stable=True).argsort()
        )
