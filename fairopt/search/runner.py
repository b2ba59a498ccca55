"""Fitting a batch of trials, placing their thresholds and measuring them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from fairopt.config import StudyConfig
from fairopt.data.dataset import Dataset
from fairopt.data.rows import Rows
from fairopt.data.splits import folds_of
from fairopt.errors import InputError
from fairopt.files import Arrays
from fairopt.methods.interface import Method, Task
from fairopt.methods.nn.devices import device_for, largest_stack
from fairopt.methods.registry import find_methods, method_class, prepare_method
from fairopt.metrics.levelling import WorstOff
from fairopt.metrics.thresholds import bounded, cut_for, reachable_rates, tipping_points
from fairopt.model.calibration import Calibration
from fairopt.model.inputs import Inputs
from fairopt.model.predictor import Predictor, in_chunks, margins
from fairopt.search.outcomes import Recorder
from fairopt.storage.study import Outcome
from fairopt.storage.trials import PARTS, Parameters
from fairopt.threads import side_by_side

_COUNTED_TRAINING_ROWS = 20_000


class Runner:
    """Everything that a process needs to run one method's trials.

    In a cross-fitted study a method is fitted again for each fold, unless it cross-fits itself.
    """

    def __init__(
        self,
        dataset: Dataset,
        config: StudyConfig,
        name: str,
        device: str = "cpu",
        kind: type[Method] | None = None,
        callbacks: Sequence[Any] = (),
    ) -> None:
        config = config.at_rate(dataset.decision_rate)
        self.dataset, self.config, self.name = dataset, config, name
        method = kind or method_class(find_methods(config)[name])
        parts = dataset.train, dataset.encoder, dataset.spec
        task = Task(*parts, config, dataset.objective, device, callbacks)
        self.method, self.notices = prepare_method(method, task)
        # Resampled rows don't judge it, and their labels' shares are not the true ones.
        self._has_true_base = self.method.corrects_a_base and not config.resample
        self._folds: list[tuple[Method, np.ndarray]] = []
        self._cross_fits_itself = dataset.is_cross_fitted and self._has_true_base
        if dataset.is_cross_fitted and not self._cross_fits_itself:
            folds = folds_of(dataset.train, dataset.spec.group_index, config.seed)
            for held_out in (folds == fold for fold in np.unique(folds)):
                fitter, _ = prepare_method(method, replace(task, train=dataset.train[~held_out]))
                self._folds.append((fitter, held_out))

    @property
    def largest_stack(self) -> int:
        widest = max((one[0] for one in self.config.network.hidden or [] if one), default=32)
        device = device_for(self.method.task.device)
        return largest_stack(device, int(self.dataset.encoder.starts[-1]) * widest)

    def unpenalised_rate(self) -> float:
        """The share of the validation rows to which the unpenalised model says yes."""
        if self.method.corrects_a_base:
            scores = self._base_log_odds["val"]
        else:
            scores = self._fit([self._unpenalised_parameters])[1]["val"][0]
        return float(np.average(scores > 0, weights=self.dataset.validation.weights))

    def fix_rate(self, rate: float) -> None:
        """Only before any trial is planned."""
        self.config = self.config.at_rate(rate)
        for method in (self.method, *(fitter for fitter, _ in self._folds)):
            method.task = replace(method.task, config=self.config)

    def run(self, batch: Sequence[Parameters]) -> list[Outcome]:
        (predictors, scores), unpenalised = self._fit(batch), self._unpenalised_parameters

        def outcome(at: int) -> Outcome:
            own = {part: values[at] for part, values in scores.items()}
            return self._outcome(predictors[at], own, batch[at] == unpenalised)

        return list(side_by_side(outcome, range(len(predictors))))

    @property
    def _unpenalised_parameters(self) -> Parameters:
        return {axis.name: axis.unpenalised for axis in self.method.space()}

    def _fit(self, batch: Sequence[Parameters]) -> tuple[list[Predictor], Arrays]:
        scores: Arrays = {}
        if self._cross_fits_itself:
            predictors, scores["val"] = self.method.cross_fit(batch)
        else:
            predictors = self.method.fit(batch)
        scores |= {part: margins(predictors, chunks) for part, chunks in self._chunks.items()}
        if self._folds:
            scores["val"] = np.empty((len(batch), len(self.dataset.train)), np.float32)
        for fitter, held_out in self._folds:
            inputs = self._inputs(self.dataset.train.codes[held_out])
            scores["val"][:, held_out] = margins(fitter.fit(batch), inputs)
        return predictors, scores

    def _outcome(self, predictor: Predictor, scores: Arrays, is_unpenalised: bool) -> Outcome:
        if not all(np.isfinite(scores[part]).all() for part in scores.keys() - {"test"}):
            return self._recorder.failure()
        cuts = dict.fromkeys(scores, self._served_cut(scores))
        if self.config.fixed_rate:
            cuts["val"] = self._cut(scores, ["val"])
        predictor = predictor.with_threshold(cuts["test"])
        scores = {part: values - cuts[part] for part, values in scores.items()}
        if not self._can_meet_the_rate(scores[self._served], is_unpenalised):
            return self._recorder.failure()
        if self.method.corrects_a_base:
            predictor = predictor.bounded_around(self._centre)
            scores = {part: bounded(v, self._unpenalised[part]) for part, v in scores.items()}
        calibration = None
        knows_chances = self._has_true_base and self.method.task.tilt is None
        if knows_chances and is_unpenalised:
            calibration = Calibration.shifted(self._centre - self.method.task.cost_log_odds)
        elif knows_chances:
            calibration = self._calibration(scores)
        scores = {"train": scores["val"]} | scores
        return self._recorder.outcome(predictor, scores, is_unpenalised, calibration)

    def _calibration(self, scores: Arrays) -> Calibration:
        """To the base's probabilities. The folds' margins differ from the served model's in
        their fine structure, so both count, and only what they share survives.
        """
        parts = list(dict.fromkeys(["val", self._served]))
        log_odds = np.hstack([self._base_log_odds[part] for part in parts], dtype=float)
        values = np.hstack([scores[part] for part in parts])
        chance = expit(log_odds - self.method.task.cost_log_odds)
        return Calibration.of_rows(values, chance, self._even_weights(parts), len(scores["val"]))

    @property
    def _served(self) -> str:
        """The rows, of those that may choose a threshold, that the served model scores."""
        return "sample" if self._cross_fits_itself else "train" if self._folds else "val"

    def _served_cut(self, scores: Arrays) -> float:
        """Where many rows tie, the folds' scores differ and the served model's don't. And a
        refitted model's are on another scale altogether.
        """
        if not self.config.fixed_rate:
            return self._cut(scores, ["val"])
        return self._cut(scores, ["train"] if self._folds else ["val", self._served])

    def _cut(self, scores: Arrays, parts: list[str]) -> float:
        """At the stated decision rate, or else low enough that a correction levels nobody down."""
        values = np.hstack([scores[part] for part in parts])
        if self.method.corrects_a_base:
            values = tipping_points(values, np.hstack([self._unpenalised[part] for part in parts]))
        if rate := self.config.fixed_rate:
            return cut_for(values, self._even_weights(parts), rate)
        return self._worst_off.holding_cut(values) if self.method.corrects_a_base else 0.0

    def _even_weights(self, parts: list[str]) -> np.ndarray:
        return np.hstack([self._rows[p].weights / self._rows[p].weights.sum() for p in parts])

    def _can_meet_the_rate(self, scores: np.ndarray, is_unpenalised: bool) -> bool:
        if (rate := self.config.fixed_rate) is None:
            return True
        reachable = reachable_rates(scores, self._rows[self._served].weights)
        distances = np.abs(reachable - rate)
        is_met = distances.min() <= max(0.1 * min(rate, 1 - rate), 1 / len(scores))
        if is_unpenalised and not is_met:
            nearest = sorted(reachable[distances.argsort()[:6]])
            rates = ", ".join(f"{one:.3f}" for one in nearest if 0 < one < 1) or "none"
            raise InputError(
                f"No threshold gives --decision-rate {rate:g}, since many people have the same "
                f"score. The rates within reach: {rates}. More features would tell people apart, "
                "and --decision-rate free lets each model have its own."
            )
        return bool(is_met)

    @cached_property
    def _worst_off(self) -> WorstOff:
        sample = self.dataset.validation.as_sample(self.dataset.spec)
        return WorstOff(sample, self.config.searched, self._unpenalised["val"] > 0)

    @cached_property
    def _base_log_odds(self) -> Arrays:
        def of(method: Method, chunks: list[Inputs]) -> np.ndarray:
            return np.concatenate([chunk.base_inputs(method.base())[:, 0] for chunk in chunks])

        found = {part: of(self.method, chunks) for part, chunks in self._chunks.items()}
        if self._cross_fits_itself:
            found["val"] = self.method.base_out_of_fold().astype(np.float32)
        if self._folds:
            found["val"] = np.empty(len(self.dataset.train), np.float32)
        for fitter, held_out in self._folds:
            found["val"][held_out] = of(fitter, self._inputs(self.dataset.train.codes[held_out]))
        return found

    @cached_property
    def _centre(self) -> float:
        """The base's log-odds at the unpenalised model's threshold."""
        if (rate := self.config.fixed_rate) is None:
            return 0.0
        parts = ["train"] if self._folds else ["val", self._served]
        log_odds = np.hstack([self._base_log_odds[part] for part in parts])
        return cut_for(log_odds, self._even_weights(parts), rate)

    @cached_property
    def _unpenalised(self) -> Arrays:
        return {part: values - self._centre for part, values in self._base_log_odds.items()}

    @cached_property
    def _rows(self) -> dict[str, Rows]:
        data, sample = self.dataset, self.dataset.train.at_most(_COUNTED_TRAINING_ROWS)
        train = data.train if data.is_cross_fitted else sample
        return {"train": train, "val": data.validation, "test": data.test, "sample": sample}

    @cached_property
    def _recorder(self) -> Recorder:
        return Recorder(self.dataset.spec, self.dataset.encoder, self._rows)

    @cached_property
    def _chunks(self) -> dict[str, list[Inputs]]:
        """The rows that the served model scores."""
        parts = ["sample"] if self._cross_fits_itself else ["train"] if self._folds else PARTS[:2]
        return {part: self._inputs(self._rows[part].codes) for part in (*parts, "test")}

    def _inputs(self, codes: np.ndarray) -> list[Inputs]:
        return in_chunks(self.dataset.encoder, codes, np.float32)
