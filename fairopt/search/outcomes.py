"""What is kept of a trial: its counts, its decisions and a summary of its scores."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairopt.data.rows import Rows
from fairopt.files import Arrays, nested
from fairopt.measures.counts import Layout, Tally
from fairopt.measures.thresholds import CLEAR
from fairopt.measures.yardstick import auc_of_histogram
from fairopt.model.calibration import Calibration
from fairopt.model.scorer import Scorer
from fairopt.store.study import Outcome
from fairopt.store.trials import PARTS

SCORE_BINS = 64


@dataclass(frozen=True)
class Recorder:
    """`chances` of the positive label on the validation rows are what scores are calibrated to:
    a calibrated base's, which have far less noise, or else the labels themselves.
    """

    layout: Layout
    rows: Mapping[str, Rows]
    chances: np.ndarray

    def failure(self) -> Outcome:
        counts = np.full((len(PARTS), self.layout.size, 2, 2), np.nan)
        return Outcome(counts, np.full(len(PARTS), np.nan), {}, {})

    def outcome(
        self, scorer: Scorer, margins: Arrays, is_unpenalised: bool, exact: Calibration | None
    ) -> Outcome:
        counts = np.stack([self._tallies[part](margins[part] > 0) for part in PARTS])
        rankings = {part: _Ranking(margins[part], self.rows[part]) for part in ("val", "test")}
        weights, about = scorer.pack()
        details = (
            nested("weights", weights)
            | nested("decisions", {part: np.packbits(margins[part] > 0) for part in rankings})
            | self._score_summary(rankings["val"], rankings["test"])
        )
        if is_unpenalised:
            calibration = exact or Calibration.fit(details["bins"])
            distance = calibration.log_odds_of(margins["val"]) - calibration.log_odds_of(
                np.zeros(1)
            )
            details["clear"] = np.packbits(np.abs(distance) > CLEAR)
            details["calibration"] = np.array([calibration.margins, calibration.log_odds])
        auc = np.array([np.nan, rankings["val"].auc(), rankings["test"].auc()])
        return Outcome(counts, auc, details, about, scorer.base.packed if scorer.base else None)

    @cached_property
    def _tallies(self) -> dict[str, Tally]:
        return {part: rows.tally(self.layout) for part, rows in self.rows.items()}

    def _score_summary(self, validation: "_Ranking", test: "_Ranking") -> Arrays:
        """Enough about the scores to calibrate them, and to report on them group by group."""
        positions = np.arange(1, SCORE_BINS - 1) * len(validation.ordered) // (SCORE_BINS - 1)
        edges = np.sort(np.append(validation.ordered[positions], 0))
        weights, bins = validation.rows.weights, validation.bins(edges)
        sums = [weights, weights * self.chances, weights * validation.scores]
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
