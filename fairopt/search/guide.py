"""Choosing where the next trials go, on plain arrays.

A surrogate predicts the costs of many candidates, and those are taken that would add the most
hypervolume to the front. A few trials bisect between neighbours whose signed gaps differ in sign,
which finds even a narrow valley.
"""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np
from scipy.spatial import KDTree

from fairopt.metrics import pareto
from fairopt.metrics.smoothing import zero_crossings
from fairopt.search.space import SearchSpace

_CANDIDATES_PER_TRIAL, _FEWEST_CANDIDATES = 24, 450
_SHORTLIST_PER_TRIAL, _FEWEST_SHORTLISTED = 4, 40
_SCOUTING_SHARE = 1 / 4
_MOST_FRONT_POINTS = 256


@dataclass(frozen=True)
class Surrogate:
    """What the trials so far say. Hypervolume counts up to `corner`, or else just past the front.

    `costs` maps (points, axes) to (points, objectives) values to minimise, NaN where infeasible.
    Each of `signed` holds a signed gap for each of the `points`, NaN where it has none.
    """

    points: np.ndarray
    costs: Callable[[np.ndarray], np.ndarray]
    signed: list[np.ndarray]
    corner: np.ndarray | None = None


def propose(
    space: SearchSpace,
    surrogate: Surrogate,
    pending: np.ndarray,
    count: int,
    random: np.random.Generator,
) -> np.ndarray:
    """Up to `count` new points, given the `pending` ones whose results are not in yet."""
    points = np.vstack([surrogate.points, pending])
    current = surrogate.costs(points)
    if not len(leaders := pareto.front_of(current)):
        return scattered(space, count, random)
    front, corner = current[leaders], surrogate.corner
    if corner is None:
        room = np.ptp(front, axis=0) / 2 + np.nanstd(current, axis=0) / 10
        corner = front.max(axis=0) + room + 1e-12
    size = max(count * _CANDIDATES_PER_TRIAL, _FEWEST_CANDIDATES)
    candidates = _candidates(space, points[leaders], size, random)
    # Candidates pile up on the limits, and the same parameters would give the same model.
    candidates = np.unique(candidates.round(9), axis=0)
    candidates = candidates[KDTree(points).query(candidates)[0] > 1e-4]
    # One at a time, a trial is a scout by chance.
    wanted = int(count * _SCOUTING_SHARE) or int(random.random() < count * _SCOUTING_SHARE / 2)
    scouts = _scouts(space, surrogate, points, wanted, random)
    if not len(candidates):
        return scouts
    picks = most_useful(surrogate.costs(candidates), front, corner, count - len(scouts), random)
    return np.vstack([candidates[picks], scouts])


def _scouts(
    space: SearchSpace,
    surrogate: Surrogate,
    taken: np.ndarray,
    wanted: int,
    random: np.random.Generator,
) -> np.ndarray:
    """The least explored places where a signed gap should be zero, or else any places."""
    crossings = [taken[:0]]
    for signed in surrogate.signed:
        known = np.isfinite(signed)
        crossings.append(zero_crossings(surrogate.points[known], signed[known], margin=0.25))
    places = space.snapped(np.vstack(crossings))
    room = KDTree(taken).query(places)[0]
    chosen: list[np.intp] = []
    while len(chosen) < wanted and room.max(initial=0) > 0:
        chosen.append(room.argmax())
        room = np.minimum(room, np.linalg.norm(places - places[chosen[-1]], axis=1))
    if len(space.axes) == 1 and wanted > 1:  # One number has few zeros, and its range is covered.
        return places[chosen[: wanted // 2]]
    return np.vstack([places[chosen], scattered(space, wanted - len(chosen), random)])


def scattered(space: SearchSpace, count: int, random: np.random.Generator) -> np.ndarray:
    """Points that cover the likely ranges evenly: an additive recurrence with a random shift."""
    size = len(space.axes)
    if size == 1:
        return space.snapped((np.arange(count)[:, None] + random.random()) / max(count, 1))
    golden = np.abs(np.roots([1, *[0] * (size - 1), -1, -1])).max()
    steps = golden ** -np.arange(1.0, size + 1)
    return space.snapped((random.random(size) + np.arange(count)[:, None] * steps) % 1)


def _candidates(
    space: SearchSpace, leaders: np.ndarray, count: int, random: np.random.Generator
) -> np.ndarray:
    """Steps of many sizes from the front's points, points between them, and some anywhere."""
    third = count // 3
    start, end, centre = (leaders[random.integers(len(leaders), size=third)] for _ in range(3))
    between = start + random.uniform(-0.1, 1.1, (third, 1)) * (end - start)
    between += 0.01 * random.standard_normal(between.shape)
    steps = 10 ** random.uniform(-2, -0.6, (third, 1)) * random.standard_normal(centre.shape)
    if centre.shape[1] > 2:  # Among many axes, a step along a few is likelier to gain.
        steps *= 2 * (random.random(steps.shape) < random.uniform(0.2, 1, (third, 1)))
    return space.snapped(np.vstack([between, centre + steps, scattered(space, third, random)]))


def most_useful(
    predicted: np.ndarray,
    front: np.ndarray,
    corner: np.ndarray,
    count: int,
    random: np.random.Generator,
) -> list[int]:
    """Take turns between the whole front and, with several gaps, the front of each gap alone."""
    everything = list(range(len(corner)))
    views = [everything] + ([[0, gap] for gap in everything[1:]] if len(corner) > 2 else [])
    start = int(random.integers(len(views) + 1)) if count <= len(views) else 0
    turns = list(islice(cycle([*views, everything]), start, start + count))
    front = front[pareto.spread_evenly(front[:, -1], _MOST_FRONT_POINTS)]
    predicted = np.nan_to_num(predicted, nan=np.inf)
    picks: list[int] = []
    for view in views:
        available = predicted[:, view]
        available[picks] = np.inf
        covered = np.vstack([front, predicted[picks]])[:, view]
        picks += _greedy(available, covered, corner[view], turns.count(view), random)
    # Where nothing is expected to add volume, the least dominated may still get lucky.
    behind = (predicted[:, None] - front) / np.maximum(corner - front.min(axis=0), 1e-9)
    ranked = np.argsort(behind.min(axis=2).max(axis=1), kind="stable")
    spare = random.permutation(ranked[~np.isin(ranked, picks)][: _SHORTLIST_PER_TRIAL * count])
    return picks + spare[: count - len(picks)].tolist()


def _greedy(
    predicted: np.ndarray,
    covered: np.ndarray,
    corner: np.ndarray,
    count: int,
    random: np.random.Generator,
) -> list[int]:
    """Add the largest gain in hypervolume, again and again. Gains only shrink, so most keep."""
    is_new = ~(covered <= predicted[:, None]).all(axis=2).any(axis=1)
    shortlist = random.permutation(
        pareto.front_of(predicted, is_new & np.all(predicted < corner, axis=1))
    )
    most = max(2 * _SHORTLIST_PER_TRIAL * count, _FEWEST_SHORTLISTED)
    queue = [(-np.inf, index) for index in sorted(shortlist[:most])]
    volume = pareto.hypervolume(covered, corner)
    picks: list[int] = []
    while queue and len(picks) < count:
        _, index = heapq.heappop(queue)
        extended = np.vstack([covered, predicted[index]])
        gain = pareto.hypervolume(extended, corner) - volume
        if queue and gain < -queue[0][0]:
            heapq.heappush(queue, (-gain, index))
        else:
            picks.append(int(index))
            covered, volume = extended, volume + gain
    return picks
