"""Resampled confusion counts, for figures that have no formula for their interval."""

import numpy as np

from fairopt.metrics.sample import Sample

RESAMPLES = 200
_AT_ONCE = 25


def resampled_counts(sample: Sample, decisions: np.ndarray) -> np.ndarray:
    """Map (models, rows) decisions to (resamples, models, groups, 2, 2) counts.

    Each entity gets a Poisson weight. The draws depend on the rows alone, so they pair up
    between calls.
    """
    random = np.random.default_rng(0)
    entities, entity_of_row = np.unique(sample.entities, return_inverse=True)
    cells = np.column_stack([sample.group_ids, sample.labels])
    kinds, kind_of_row = np.unique(cells, axis=0, return_inverse=True)
    counts = np.zeros((RESAMPLES, len(decisions), sample.spec.group_index.size, 2, 2))
    for start in range(0, RESAMPLES, _AT_ONCE):
        weights = random.poisson(1, (_AT_ONCE, len(entities)))[:, entity_of_row] * sample.weights
        for kind, (*group_ids, label) in enumerate(kinds):
            rows = kind_of_row == kind
            yes = weights[:, rows] @ decisions[:, rows].T
            both = np.stack([weights[:, rows].sum(axis=1, keepdims=True) - yes, yes], axis=-1)
            for group_id in group_ids:
                counts[start : start + _AT_ONCE, :, group_id, label] += both
    return counts
