"""SHAP values for each original column, from the `shap` package's Kernel explainer.

Kernel SHAP is linear in the scores of the coalitions that it samples. So the explainer runs
once, on a game that reveals that linear map, and every row and model then costs only its
scores and one matrix product.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
from threadpoolctl import threadpool_limits

from fairopt.progress import progress
from fairopt.threads import side_by_side

Score = Callable[[np.ndarray], np.ndarray]  # (rows, columns) codes to (models, rows) scores.
_MOST_PLAYERS, _COALITIONS_PER_PLAYER = 32, 9
_CHUNK_CELLS = 1 << 20


def shap_values(
    score: Score, codes: np.ndarray, background: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(models, rows, columns) values and (models,) base values, which add up to the scores."""
    base = score(background).mean(axis=1)
    values = np.zeros((len(base), *codes.shape))
    random = np.random.default_rng(0)
    # Each background row deals the columns out anew, so that sampling errors average out.
    orders = [random.permutation(codes.shape[1]) for _ in background]
    with threadpool_limits(1, "blas"), progress("Explaining", len(codes) * len(orders)) as advance:
        for reference, order in zip(background, orders, strict=True):
            games = list(_games(codes, reference, order))
            for _, players in games:  # Not in the threads, since shap uses NumPy's global state.
                for block in _blocks(players):
                    _kernel_design(block.shape[1])
            played = side_by_side(partial(_play, score, codes, reference), games)
            for (rows, players), found in zip(games, played, strict=True):
                values[:, rows[:, None], players] += found
                advance(len(rows))
    return values / len(background), base


def evaluations_per_row(background: np.ndarray) -> int:
    """At most."""
    return background.size * _COALITIONS_PER_PLAYER


def _games(
    codes: np.ndarray, reference: np.ndarray, order: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Chunks of rows, each with its (rows, players) columns that differ from the reference.

    A column that equals the reference changes no score, so it gets zero and no share of the work.
    """
    differs = ((codes != reference) & ~(np.isnan(codes) & np.isnan(reference)))[:, order]
    counts = differs.sum(axis=1)
    for count in np.unique(counts[counts > 0]):
        rows = np.flatnonzero(counts == count)
        cells = len(rows) * count * _COALITIONS_PER_PLAYER * codes.shape[1]
        for chunk in np.array_split(rows, min(len(rows), -(-cells // _CHUNK_CELLS))):
            yield chunk, order[differs[chunk].nonzero()[1].reshape(len(chunk), count)]


def _blocks(players: np.ndarray) -> list[np.ndarray]:
    return np.array_split(players, -(-players.shape[1] // _MOST_PLAYERS), axis=1)


def _play(
    score: Score, codes: np.ndarray, reference: np.ndarray, game: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """(models, rows, players) values. Many players join in blocks, which keeps the sum exact."""
    rows, players = codes[game[0]], game[1]
    each = np.arange(len(rows))[:, None]
    joined, values = np.tile(reference, (len(rows), 1)), []
    for block in _blocks(players):
        coalitions, solution = _kernel_design(block.shape[1])
        mixed = np.repeat(joined[:, None], len(coalitions), axis=1)
        mixed[each, :, block] = np.where(
            coalitions.T, rows[each, block][..., None], reference[block][..., None]
        )
        scores = score(mixed.reshape(-1, rows.shape[1]))
        values.append(scores.reshape(-1, len(rows), len(coalitions)) @ solution)
        joined[each, block] = rows[each, block]
    return np.concatenate(values, axis=-1)


@cache
def _kernel_design(players: int) -> tuple[np.ndarray, np.ndarray]:
    """The (coalitions, players) that Kernel SHAP asks about, and the map from their scores."""
    import shap

    budget = _COALITIONS_PER_PLAYER * players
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
