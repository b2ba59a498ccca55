"""How far each column of new rows has moved from the training rows."""

from typing import Any

import numpy as np

from fairopt.data.encoding import Encoder

# The usual reading of a population stability index.
_STATES = ((0.25, "shifted"), (0.1, "moved"), (0, "stable"))


def drift_of(encoder: Encoder, codes: np.ndarray) -> list[dict[str, Any]]:
    """Each column's population stability index over its bins, less what sampling alone would give.

    A model of format 1 stores no bins' shares, and so has no index.
    """
    found, missing = [], encoder.unusual_shares(codes)[0]
    now = np.split(encoder.shares_of(codes), encoder.starts[1:-1])
    then = np.split(np.array(encoder.shares), encoder.starts[1:-1])
    for at, column in enumerate(encoder.columns):
        psi = state = None
        if encoder.shares:
            least = max(0.5 / len(codes), 1e-4)  # An empty bin counts as half a row.
            new, old = now[at].clip(min=least), then[at].clip(min=least)
            noise = np.minimum(then[at] * len(codes), 1).sum() / len(codes)
            psi = max(float((new - old) @ np.log(new / old) - noise), 0.0)
            state = next(name for start, name in _STATES if psi >= start)
        found.append(
            {"column": column.name, "psi": psi, "state": state, "missing": float(missing[at])}
        )
    return found
