"""Levelling down: closing a gap while the group that was treated worst does worse still."""

from collections.abc import Sequence

import numpy as np

from fairopt.metrics.counts import divide
from fairopt.metrics.sample import Sample
from fairopt.metrics.thresholds import cut_for_at_least

TOLERANCE = 0.005
_STANDARD_ERRORS = 2


class WorstOff:
    """For each searched rate and constrained attribute, the group whose rows in that rate get the
    favourable decision least often from the unpenalised model.
    """

    def __init__(self, sample: Sample, gaps: Sequence[str], unpenalised: np.ndarray) -> None:
        spec, counts = sample.spec, sample.counts(unpenalised)
        self._sample, self._favourable = sample, spec.favourable
        self._favoured = unpenalised == spec.favourable
        self._rows = []
        for rate in spec.guarded_rates(gaps):
            own = counts[:, rate.labels]
            favoured = divide(own[..., spec.favourable].sum(axis=1), own.sum(axis=(1, 2)))
            has_label = rate.labels[sample.labels]
            for group_ids in spec.compared(rate):
                worst_off = group_ids[favoured[group_ids].argmin()]
                is_member = (sample.group_ids == worst_off).any(axis=1)
                self._rows.append(np.flatnonzero(is_member & has_label))

    def is_levelled_down(self, decisions: np.ndarray) -> bool:
        """Whether one of them loses more than the tolerance, and more than paired noise would."""
        for rows in self._rows:
            shares = self._sample.weights[rows] / self._sample.weights[rows].sum()
            losses = self._favoured[rows].astype(float) - (decisions[rows] == self._favourable)
            if (loss := shares @ losses) > TOLERANCE:
                by_entity = np.bincount(self._sample.entities[rows], shares * (losses - loss))
                if loss > _STANDARD_ERRORS * np.linalg.norm(by_entity):
                    return True
        return False

    def holding_cut(self, margins: np.ndarray) -> float:
        """The threshold nearest to zero at which none of them loses more than the tolerance."""
        sign, cuts = 1 if self._favourable else -1, [0.0]
        for rows in self._rows:
            weights = self._sample.weights[rows]
            least = np.average(self._favoured[rows], weights=weights) - TOLERANCE + 1e-9
            cuts.append(cut_for_at_least(sign * margins[rows], weights, least))
        return sign * min(cuts)
