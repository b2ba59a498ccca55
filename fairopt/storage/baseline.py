"""A method's unpenalised model on the validation rows, and what its other trials do to them."""

from collections.abc import Sequence

import numpy as np

from fairopt.files import Arrays
from fairopt.metrics.levelling import WorstOff
from fairopt.metrics.sample import Sample


class Baseline:
    """Trials come as their stored details, of which a failed one has none."""

    def __init__(self, sample: Sample, gaps: Sequence[str], unpenalised: Arrays) -> None:
        self._sample = sample
        self._decisions = self._unpacked(unpenalised, "decisions/val")
        self._worst_off = WorstOff(sample, gaps, self._decisions) if unpenalised else None
        self._clear = self._unpacked(unpenalised, "clear") * sample.weights
        self._knows_clear_cases = "clear" in unpenalised

    def effects(self, trials: Sequence[Arrays]) -> Arrays:
        levels_down, flipped = np.zeros(len(trials), bool), np.full(len(trials), np.nan)
        for position, details in enumerate(trials):
            if not (details and self._worst_off):
                continue
            decisions = self._unpacked(details, "decisions/val")
            levels_down[position] = self._worst_off.is_levelled_down(decisions)
            if self._knows_clear_cases:
                changed = self._clear @ (decisions != self._decisions)
                flipped[position] = changed and changed / self._clear.sum()
        return {"levels_down": levels_down, "clear_cases_flipped": flipped}

    def row_worth(self) -> Arrays:
        return self._sample.row_worth(self._decisions)

    def _unpacked(self, details: Arrays, name: str) -> np.ndarray:
        packed = details.get(name, np.zeros(1, np.uint8))
        return np.unpackbits(packed, count=len(self._sample.labels)).astype(bool)
