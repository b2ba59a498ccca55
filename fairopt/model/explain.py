"""SHAP values for each original column, from the `shap` package's Kernel explainer.

Kernel SHAP is linear in the scores of the coalitions that it samples. So the explainer runs
once, on a game that reveals that linear map, and every row and model then costs only its
scores and one matrix product.
"""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

Score = Callable[[np.ndarray], np.ndarray]  # (rows, columns) codes to (models, rows) scores.
_MOST_PLAYERS = 48
_CHUNK_CELLS = 1 << 20


def shap_values(
    score: Score, codes: np.ndarray, background: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(models, rows, columns) values and (models,) base values, which add up to the scores."""
    base = score(background).mean(axis=1)
    values = np.zeros((len(base), *codes.shape))
    for reference, (present, players, solution) in _games(background):
        step = max(_CHUNK_CELLS // present.size, 1)
        for start in range(0, len(codes), step):
            rows = codes[start : start + step]
            mixed = np.where(present, rows[:, None, :], reference).reshape(-1, codes.shape[1])
            scores = score(mixed).reshape(len(base), len(rows), len(present))
            values[:, start : start + step, players] += scores @ solution
    return values / len(background), base


def evaluations_per_row(background: np.ndarray) -> int:
    return sum(len(present) for _, (present, _, _) in _games(background))


def _games(
    background: np.ndarray,
) -> Iterator[tuple[np.ndarray, tuple[np.ndarray, np.ndarray, np.ndarray]]]:
    """For each background row: coalitions, the columns that they vary, and the linear map.

    Every background row deals the columns to the players anew, so sampling errors average out.
    A wide table's columns join in blocks, one after another, which keeps the sum exact.
    """
    random = np.random.default_rng(0)
    width = background.shape[1]
    for reference in background:
        joined = np.zeros(width, bool)
        for players in np.array_split(random.permutation(width), -(-width // _MOST_PLAYERS)):
            coalitions, solution = _kernel_design(len(players))
            present = np.tile(joined, (len(coalitions), 1))
            present[:, players] = coalitions
            yield reference, (present, players, solution)
            joined[players] = True


@cache
def _kernel_design(players: int) -> tuple[np.ndarray, np.ndarray]:
    """The (coalitions, players) that Kernel SHAP asks about, and the map from their scores."""
    import shap

    budget = 6 * players
    asked: dict[bytes, int] = {}

    def reveal(coalitions: np.ndarray) -> np.ndarray:
        seen = [asked.setdefault(row.astype(bool).tobytes(), len(asked)) for row in coalitions]
        return np.eye(budget + 2)[seen]

    # The explainer draws from NumPy's global generator, which is the user's to keep.
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(0)  # noqa: NPY002
    try:
        explainer = shap.KernelExplainer(reveal, np.zeros((1, players)))
        solution = explainer.shap_values(
            np.ones(players), nsamples=budget, l1_reg=False, silent=True
        )
    finally:
        np.random.set_state(state)  # noqa: NPY002
    coalitions = np.array([np.frombuffer(key, bool) for key in asked])
    return coalitions, solution.T[: len(coalitions)]
