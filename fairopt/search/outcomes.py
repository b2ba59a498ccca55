"""What is kept of a trial: its counts, its decisions and a summary of its scores."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairopt.data.encoding import Encoder
from fairopt.data.rows import Rows
from fairopt.files import Arrays, nested
from fairopt.metrics.counts import ConfusionCounter
from fairopt.metrics.objectives import auc_of_histogram
from fairopt.metrics.sample import Sample
from fairopt.metrics.spec import MetricSpec
from fairopt.metrics.thresholds import CLEAR
from fairopt.model.calibration import SCORE_BINS, Calibration, bin_edges, bins_of
from fairopt.model.predictor import Predictor
from fairopt.search.profiles import Profiler
from fairopt.storage.study import Outcome
from fairopt.storage.trials import PARTS


@dataclass(frozen=True)
class Recorder:
    spec: MetricSpec
    encoder: Encoder
    rows: Mapping[str, Rows]

    def failure(self) -> Outcome:
        counts = np.full((len(PARTS), self.spec.group_index.size, 2, 2), np.nan)
        return Outcome(
            counts, np.full(len(PARTS), np.nan), np.full((len(PARTS), 3), np.nan), {}, {}
        )

    def outcome(
        self, predictor: Predictor, margins: Arrays, is_unpenalised: bool, known: Calibration | None
    ) -> Outcome:
        """With no `known` calibration, a model is calibrated to the validation labels."""
        counts = np.stack([self._counters[part](margins[part] > 0) for part in PARTS])
        rankings = {part: _Ranking(margins[part], self.rows[part]) for part in ("val", "test")}
        weights, metadata = predictor.pack()
        details = (
            nested("weights", weights)
            | nested("decisions", {part: np.packbits(margins[part] > 0) for part in rankings})
            | self._score_summary(rankings["val"], rankings["test"])
        )
        calibration = known or Calibration.fit(details["bins"], details["edges"])
        details["calibration"] = np.array([calibration.margins, calibration.log_odds])
        details["accepted"] = self._profiler(margins["val"])
        if is_unpenalised:
            log_odds = calibration.log_odds_of(np.append(margins["val"].astype(float), 0))
            details["clear"] = np.packbits(np.abs(log_odds[:-1] - log_odds[-1]) > CLEAR)
        auc = np.array([np.nan, *(ranking.auc(calibration) for ranking in rankings.values())])
        base = predictor.base.packed if predictor.base else None
        cost = np.stack([self._samples[part].cost(margins[part] > 0) for part in PARTS])
        return Outcome(counts, auc, cost, details, metadata, base)

    @cached_property
    def _samples(self) -> dict[str, Sample]:
        return {part: self.rows[part].as_sample(self.spec) for part in PARTS}

    @cached_property
    def _profiler(self) -> Profiler:
        return Profiler(self.encoder, self.rows["val"], self.spec.favourable)

    @cached_property
    def _counters(self) -> dict[str, ConfusionCounter]:
        return {part: self.rows[part].counter(self.spec.group_index) for part in PARTS}

    def _score_summary(self, validation: _Ranking, test: _Ranking) -> Arrays:
        """Enough about the scores to calibrate them, and to report on them group by group."""
        edges = bin_edges(validation.ordered)
        weights, bins = validation.rows.weights, bins_of(validation.scores, edges)
        sums = [weights, weights * validation.rows.labels, weights * validation.scores]
        return {
            "edges": edges,
            "bins": np.stack([np.bincount(bins, values, SCORE_BINS) for values in sums]),
            "histogram": self._counters["test"](bins_of(test.scores, edges), SCORE_BINS).astype(
                np.float32
            ),
        }


class _Ranking:
    """Scores, sorted once for all that needs their order."""

    def __init__(self, scores: np.ndarray, rows: Rows) -> None:
        self.scores, self.rows = scores, rows
        self.order = np.argsort(scores)
        self.ordered = scores[self.order]

    def auc(self, calibration: Calibration) -> float:
        """Of the scores that users get, which may tie where the margins don't."""
        scores = calibration.log_odds_of(self.ordered)
        ranks = np.cumsum(np.diff(scores, prepend=scores[0]) > 0)
        size = int(ranks[-1]) + 1
        cells = self.rows.labels[self.order].astype(np.intp) * size + ranks
        histogram = np.bincount(cells, self.rows.weights[self.order], 2 * size)
        return float(auc_of_histogram(histogram.reshape(2, size)))
