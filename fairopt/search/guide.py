"""Choosing where the next round's trials go.

Confusion counts change smoothly with the penalties, even where a gap has a kink at zero. So
the guide smooths the validation counts of the trials so far, measures the predicted counts of
many candidates, and takes those that would add the most hypervolume to the front. A few trials
bisect between neighbours whose signed gaps differ in sign, which finds even a narrow valley.
"""

import heapq
from itertools import cycle, islice

import numpy as np
from scipy.spatial import KDTree

from fairopt.measures import pareto
from fairopt.measures.smoothing import zero_crossings
from fairopt.search.space import Cube
from fairopt.search.surface import smoothed_costs
from fairopt.store.trials import Parameters, Trials

_CANDIDATES_PER_TRIAL = 24
_SHORTLIST_PER_TRIAL = 4
_SCOUTING_SHARE = 1 / 4
_MOST_FRONT_POINTS = 256


def propose(
    cube: Cube, trials: Trials, method: str, count: int, random: np.random.Generator
) -> list[Parameters]:
    known = np.flatnonzero(trials.of(method) & ~trials.failed & ~trials.shifted)
    if not count or len(known) < 2 * len(cube.space) + 2:
        return cube.parameters(_scattered(cube, count, random))
    points = cube.points([trials.parameters[number] for number in known])
    current = smoothed_costs(trials, known, points, points)
    leaders = pareto.front_of(current)
    if not len(leaders):
        return cube.parameters(_scattered(cube, count, random))
    candidates = _candidates(cube, points[leaders], count * _CANDIDATES_PER_TRIAL, random)
    # Candidates pile up on the limits, and the same parameters would give the same model.
    candidates = np.unique(candidates.round(9), axis=0)
    candidates = candidates[KDTree(points).query(candidates)[0] > 1e-4]
    scouts = _scouts(cube, trials, known, points, count, random)
    predicted, corner = (
        smoothed_costs(trials, known, points, candidates),
        corner_of(trials, known[0]),
    )
    picks = most_useful(predicted, current[leaders], corner, count - len(scouts), random)
    return cube.parameters(np.vstack([candidates[picks], scouts]))


def _scouts(
    cube: Cube,
    trials: Trials,
    known: np.ndarray,
    points: np.ndarray,
    count: int,
    random: np.random.Generator,
) -> np.ndarray:
    """The least explored places where a signed gap should be zero, or else any places."""
    wanted = int(count * _SCOUTING_SHARE)
    crossings = [np.empty((0, points.shape[1]))]
    for rate in trials.yardstick.searched_rates(trials.gaps):
        if (signed := trials.measures["val"].get(f"{rate}_signed")) is not None:
            usable = trials.usable[known]
            crossings.append(zero_crossings(points[usable], signed[known][usable], margin=0.25))
    places = cube.snapped(np.vstack(crossings))
    room = KDTree(points).query(places)[0]
    chosen: list[np.intp] = []
    while len(chosen) < wanted and room.max(initial=0) > 0:
        chosen.append(room.argmax())
        room = np.minimum(room, np.linalg.norm(places - places[chosen[-1]], axis=1))
    if len(cube.space) == 1:  # One number has few zeros, and the first round covered its range.
        return places[chosen[: wanted // 2]]
    return np.vstack([places[chosen], _scattered(cube, wanted - len(chosen), random)])


def corner_of(trials: Trials, unpenalised: int) -> np.ndarray:
    """The corner takes in all that lies between the unpenalised model and guessing."""
    start = np.nan_to_num(trials.costs()[unpenalised], nan=1.0)
    chance = trials.yardstick.chance_level(trials.counts_on("val")[unpenalised], trials.objective)
    return np.append(max(-chance, start[0] + 0.02), 1.05 * start[1:] + 0.005)


def _scattered(cube: Cube, count: int, random: np.random.Generator) -> np.ndarray:
    """Points that cover the likely ranges evenly: an additive recurrence with a random shift."""
    size = len(cube.space)
    if size == 1:
        return cube.snapped((np.arange(count)[:, None] + random.random()) / max(count, 1))
    golden = np.abs(np.roots([1, *[0] * (size - 1), -1, -1])).max()
    steps = golden ** -np.arange(1.0, size + 1)
    return cube.snapped((random.random(size) + np.arange(count)[:, None] * steps) % 1)


def _candidates(
    cube: Cube, leaders: np.ndarray, count: int, random: np.random.Generator
) -> np.ndarray:
    """Steps of many sizes from the front's points, points between them, and some anywhere."""
    third = count // 3
    start, end, centre = (leaders[random.integers(len(leaders), size=third)] for _ in range(3))
    between = start + random.uniform(-0.1, 1.1, (third, 1)) * (end - start)
    between += 0.01 * random.standard_normal(between.shape)
    steps = 10 ** random.uniform(-2, -0.6, (third, 1)) * random.standard_normal(centre.shape)
    return cube.snapped(np.vstack([between, centre + steps, _scattered(cube, third, random)]))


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
    turns = list(islice(cycle([*views, everything]), count))
    front = front[pareto.spread_evenly(front[:, 1], _MOST_FRONT_POINTS)]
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
    is_new = ~np.any(np.all(covered <= predicted[:, None], axis=2), axis=1)
    shortlist = random.permutation(
        pareto.front_of(predicted, is_new & np.all(predicted < corner, axis=1))
    )
    queue = [(-np.inf, index) for index in sorted(shortlist[: 2 * _SHORTLIST_PER_TRIAL * count])]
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
