"""SHAP values for each original column, from the `shap` package's Kernel explainer.

Kernel SHAP is linear in the scores of the coalitions that it samples. So the explainer runs
once, on a game that reveals that linear map, and every row and model then costs only its
scores and one matrix product.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import pairwise, starmap

import numpy as np

from fairopt.model.coalitions import Games
from fairopt.progress import progress
from fairopt.threads import one_blas_thread, side_by_side

Score = Callable[[Games], np.ndarray]  # To (models, games × coalitions) scores.
_MOST_PLAYERS, _COALITIONS_PER_PLAYER = 32, 9
_POOL_CELLS = 1 << 14


def shap_values(
    score_for: Callable[[np.ndarray], Score],
    codes: np.ndarray,
    background: np.ndarray,
    models: int,
    scores_at_once: int = 1 << 13,
) -> np.ndarray:
    """(models, rows, columns) values, which add up to the scores less the background's mean.

    `score_for` is given each pool of rows whose cells are about to be mixed.
    """
    random, found = np.random.default_rng(0), []
    # Each background row deals the columns out anew, so that sampling errors average out.
    orders = np.array([random.permutation(codes.shape[1]) for _ in background])
    with one_blas_thread(), progress("Explaining", len(codes)) as advance:
        for rows in np.array_split(codes, min(codes.size // _POOL_CELLS + 1, len(codes))):
            pool = np.vstack([background, rows])
            found.append(_values(score_for(pool), pool, orders, scores_at_once, models))
            advance(len(rows))
    return np.concatenate(found, axis=1)


def evaluations_per_row(background: np.ndarray) -> int:
    """At most."""
    return background.size * _COALITIONS_PER_PLAYER


def _values(
    score: Score, pool: np.ndarray, orders: np.ndarray, at_once: int, models: int
) -> np.ndarray:
    """Of the pool's rows against its first ones, of which each has one of the `orders`."""
    (references, width), size = orders.shape, len(pool) - len(orders)
    absent = np.tile(np.arange(references)[:, None] * width + orders, (size, 1))
    present = (np.arange(references, len(pool))[:, None, None] * width + orders).reshape(-1, width)
    own, others = pool.take(present), pool.take(absent)
    # A column that equals the reference changes no score, so it gets zero and none of the work.
    is_same = (own == others) | (np.isnan(own) & np.isnan(others))
    players_first, counts = np.argsort(is_same, axis=1, kind="stable"), width - is_same.sum(axis=1)
    present, absent = (np.take_along_axis(cells, players_first, 1) for cells in (present, absent))
    chunks = list(_chunks(counts, at_once))
    values = np.zeros((models, *present.shape))
    played = side_by_side(partial(_play, score, present, absent), chunks)
    for (games, count), found in zip(chunks, played, strict=True):
        values[:, games[:, None], present[games, :count] % width] = found
    return values.reshape(models, size, references, width).mean(axis=2)


def _chunks(counts: np.ndarray, at_once: int) -> Iterator[tuple[np.ndarray, int]]:
    """Games that have as many players, with that number."""
    for count in np.unique(counts[counts > 0]).tolist():
        # Not in the threads, since shap uses NumPy's global state.
        most = max(len(_kernel_design(len(block))[0]) for block in _blocks(count))
        games = np.flatnonzero(counts == count)
        for chunk in np.array_split(games, min(len(games), len(games) * most // at_once + 1)):
            yield chunk, count


def _blocks(count: int) -> list[range]:
    ends = np.linspace(0, count, -(-count // _MOST_PLAYERS) + 1).astype(int)
    return list(starmap(range, pairwise(ends)))


def _play(
    score: Score, present: np.ndarray, absent: np.ndarray, chunk: tuple[np.ndarray, int]
) -> np.ndarray:
    """(models, games, players) values. Many players join in blocks, which keeps the sum exact."""
    present, absent, values = present[chunk[0]], absent[chunk[0]], []
    for block in _blocks(chunk[1]):
        coalitions, solution = _kernel_design(len(block))
        fixed = np.hstack([present[:, : block.start], absent[:, block.stop :]])
        scores = score(Games(present[:, block], absent[:, block], fixed, coalitions))
        values.append(scores.reshape(-1, len(present), len(coalitions)) @ solution)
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
