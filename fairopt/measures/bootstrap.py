"""Resampled confusion counts, for figures that have no formula for their interval."""

import numpy as np

from fairopt.measures.sample import Sample

RESAMPLES = 200
_AT_ONCE = 25


def resampled_counts(sample: Sample, decisions: np.ndarray) -> np.ndarray:
    """Map (models, rows) decisions to (resamples, models, slots, 2, 2) counts.

    Each entity gets a Poisson weight. The draws depend on the rows alone, so they pair up
    between calls.
    """
    random = np.random.default_rng(0)
    entities, entity_of_row = np.unique(sample.entities, return_inverse=True)
    kinds, kind_of_row = np.unique(
        np.column_stack([sample.slots, sample.labels]), axis=0, return_inverse=True
    )
    counts = np.zeros((RESAMPLES, len(decisions), sample.yardstick.layout.size, 2, 2))
    for start in range(0, RESAMPLES, _AT_ONCE):
        weights = random.poisson(1, (_AT_ONCE, len(entities)))[:, entity_of_row] * sample.weights
        for kind, (*slots, label) in enumerate(kinds):
            rows = kind_of_row == kind
            yes = weights[:, rows] @ decisions[:, rows].T
            both = np.stack([weights[:, rows].sum(axis=1, keepdims=True) - yes, yes], axis=-1)
            for slot in slots:
                counts[start : start + _AT_ONCE, :, slot, label] += both
    return counts
