"""Fitting a batch of trials and measuring them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from fairopt.config import StudyConfig
from fairopt.data.dataset import Dataset
from fairopt.data.rows import Rows, strata
from fairopt.data.splits import deal
from fairopt.files import Arrays, nested
from fairopt.measures.counts import Tally
from fairopt.measures.yardstick import auc_of_histogram
from fairopt.methods.devices import device_for, largest_stack
from fairopt.methods.interface import Method, Task
from fairopt.methods.registry import prepare_method
from fairopt.model.scorer import Inputs, Scorer, in_chunks, margins, score_codes
from fairopt.store.study import Outcome
from fairopt.store.trials import PARTS, Parameters

FOLDS = 5
SCORE_BINS = 64
_COUNTED_TRAINING_ROWS = 20_000


class Runner:
    """Everything that a process needs to run one method's trials."""

    def __init__(
        self,
        dataset: Dataset,
        config: StudyConfig,
        method: str,
        objective: str,
        device: str = "cpu",
    ) -> None:
        self.dataset, self.config = dataset, config
        self.name, self.objective = method, objective
        checked = None if dataset.is_cross_fitted else dataset.validation
        task = Task(
            dataset.train, dataset.encoder, dataset.yardstick, config, objective, checked, device
        )
        self.method, self.notices = prepare_method(method, task)
        self._folds: list[tuple[Method, np.ndarray]] = []
        if dataset.is_cross_fitted:
            pool = dataset.train
            stratum = strata(dataset.yardstick.layout, pool.slots, pool.labels)
            fold_of = deal(stratum, pool.entities, [1 / FOLDS] * FOLDS, config.seed)
            for held_out in (fold_of == fold for fold in np.unique(fold_of)):
                fitter, _ = prepare_method(method, replace(task, train=pool[~held_out]))
                self._folds.append((fitter, held_out))

    @property
    def largest_stack(self) -> int:
        widest = max(
            (layers[0] for layers in self.config.network.hidden or [] if layers), default=32
        )
        device = device_for(self.method.task.device)
        return largest_stack(device, int(self.dataset.encoder.starts[-1]) * widest)

    def for_objective(self, objective: str) -> "Runner":
        is_same = objective == self.objective
        return (
            self
            if is_same
            else Runner(self.dataset, self.config, self.name, objective, self.method.task.device)
        )

    def run(self, batch: Sequence[Parameters]) -> list[Outcome]:
        scores = {}
        if self._folds:
            scores["val"] = np.empty((len(batch), len(self.dataset.train)), np.float32)
        for fitter, held_out in self._folds:
            codes = self.dataset.train.codes[held_out]
            scores["val"][:, held_out] = score_codes(fitter.fit(batch), self.dataset.encoder, codes)
        return self.measure(self.method.fit(batch), scores)

    @property
    def can_shift(self) -> bool:
        """A stated rate fixes the threshold, AUC ignores it, and a small table would pick noise."""
        is_free = not (self.config.decision_rate or self.objective == "auc" or self._folds)
        return is_free and self.method.has_free_threshold and self.config.sampler == "guided"

    def validation_counts(self, scorer: Scorer, thresholds: np.ndarray) -> np.ndarray:
        """(thresholds, slots, 2, 2) counts for rising thresholds."""
        bins = np.searchsorted(thresholds, margins([scorer], self._chunks["val"])[0])
        below = np.moveaxis(self._tallies["val"](bins, len(thresholds) + 1).cumsum(axis=-1), -1, 0)
        return np.stack([below[:-1], below[-1] - below[:-1]], axis=-1)

    def measure(self, scorers: Sequence[Scorer], cross_fitted: Arrays) -> list[Outcome]:
        scores = {part: margins(scorers, chunks) for part, chunks in self._chunks.items()}
        scores |= cross_fitted
        return [
            self._outcome(scorer, {part: scores[part][member] for part in PARTS})
            for member, scorer in enumerate(scorers)
        ]

    @cached_property
    def _rows(self) -> dict[str, Rows]:
        data = self.dataset
        train = data.train if self._folds else data.train.at_most(_COUNTED_TRAINING_ROWS)
        return {"train": train, "val": data.validation, "test": data.test}

    @cached_property
    def _chunks(self) -> dict[str, list[Inputs]]:
        return {
            part: in_chunks(self.dataset.encoder, rows.codes, np.float32)
            for part, rows in self._rows.items()
            if not (part == "val" and self._folds)
        }

    @cached_property
    def _tallies(self) -> dict[str, Tally]:
        return {part: r.tally(self.dataset.yardstick.layout) for part, r in self._rows.items()}

    def _outcome(self, scorer: Scorer, scores: Arrays) -> Outcome:
        if not np.isfinite(scores["val"]).all() or not np.isfinite(scores["train"]).all():
            shape = (len(PARTS), self.dataset.yardstick.layout.size, 2, 2)
            return Outcome(np.full(shape, np.nan), np.full(len(PARTS), np.nan), {}, {})
        if self.config.decision_rate is not None:
            cuts = dict.fromkeys(PARTS, self._threshold(scores, "val"))
            if self._folds:  # The refitted model's scores are on another scale than the folds'.
                cuts["train"] = cuts["test"] = self._threshold(scores, "train")
            scorer = scorer.with_threshold(cuts["test"])
            scores = {part: values - cuts[part] for part, values in scores.items()}
        counts = np.stack([self._tallies[part](scores[part] > 0) for part in PARTS])
        rankings = {part: _Ranking(scores[part], self._rows[part]) for part in ("val", "test")}
        weights, about = scorer.pack()
        details = (
            nested("weights", weights)
            | nested("decisions", {part: np.packbits(scores[part] > 0) for part in rankings})
            | self._score_summary(rankings["val"], rankings["test"])
        )
        auc = np.array([np.nan, rankings["val"].auc(), rankings["test"].auc()])
        return Outcome(counts, auc, details, about, scorer.base.packed if scorer.base else None)

    def _threshold(self, scores: Arrays, part: str) -> float:
        return _cut_for(scores[part], self._rows[part].weights, self.config.decision_rate or 0)

    def _score_summary(self, validation: "_Ranking", test: "_Ranking") -> Arrays:
        """Enough about the scores to calibrate them, and to report on them group by group."""
        positions = np.arange(1, SCORE_BINS - 1) * len(validation.ordered) // (SCORE_BINS - 1)
        edges = np.sort(np.append(validation.ordered[positions], 0))
        rows, bins = validation.rows, validation.bins(edges)
        sums = [rows.weights, rows.weights * rows.labels, rows.weights * validation.scores]
        return {
            "edges": edges,
            "bins": np.stack([np.bincount(bins, values, SCORE_BINS) for values in sums]),
            "histogram": self._tallies["test"](test.bins(edges), SCORE_BINS).astype(np.float32),
        }


class _Ranking:
    """Scores, sorted once for all that needs their order."""

    def __init__(self, scores: np.ndarray, rows: Rows) -> None:
        self.scores, self.rows = scores, rows
        self.order = np.argsort(scores)
        self.ordered = scores[self.order]

    def auc(self) -> float:
        ranks = np.cumsum(np.diff(self.ordered, prepend=self.ordered[0]) > 0)
        size = int(ranks[-1]) + 1
        cells = self.rows.labels[self.order].astype(np.intp) * size + ranks
        histogram = np.bincount(cells, self.rows.weights[self.order], 2 * size)
        return float(auc_of_histogram(histogram.reshape(2, size)))

    def bins(self, edges: np.ndarray) -> np.ndarray:
        """For each row, how many edges lie below its score."""
        ends = np.searchsorted(self.ordered, edges, side="right")
        bins = np.empty(len(self.order), np.intp)
        bins[self.order] = np.repeat(
            np.arange(len(edges) + 1), np.diff(ends, prepend=0, append=len(bins))
        )
        return bins


def _cut_for(scores: np.ndarray, weights: np.ndarray, rate: float) -> float:
    """The cut, midway between two scores, that puts the nearest share to `rate` above it."""
    distinct, ranks = np.unique(scores, return_inverse=True)
    if len(distinct) == 1:
        return float(distinct[0])
    above = 1 - np.cumsum(np.bincount(ranks, weights))[:-1] / weights.sum()
    best = int(np.abs(above - rate).argmin())
    return float(distinct[best : best + 2].mean())
