"""Trials that need no training: a trained trial's network, with its one threshold moved.

A surrogate penalty only approximates accuracy and gaps. Their exact validation values at many
thresholds cost one pass over the scores, so a study's last trials take the best of those.
"""

import numpy as np

from fairopt.measures import pareto
from fairopt.measures.yardstick import costs
from fairopt.model.scorer import Scorer
from fairopt.search.guide import corner_of, most_useful
from fairopt.search.runner import Runner
from fairopt.store.serving import scorers_of
from fairopt.store.study import Study
from fairopt.store.trials import SHIFT, Parameters

REACH = 1.0  # In log-odds: the threshold stays between chances of about 0.27 and 0.73.
_SHIFTS = np.linspace(-REACH, REACH, 81).round(3)
_MOST_TRIALS = _MOST_NETWORKS = 128


def shifted_share(trials: int) -> int:
    """How many of a study's trials move a threshold."""
    return min(trials // 3, _MOST_TRIALS)


def propose_shifts(
    study: Study, runner: Runner, count: int, random: np.random.Generator
) -> list[tuple[Parameters, Scorer]]:
    """The shifts that add the most to the validation front; fewer where few are left."""
    trials = study.trials
    own = np.flatnonzero(trials.of(runner.name))
    current = trials.costs()[own]
    front = current[pareto.front_of(current, trials.usable[own])]
    numbers = own[(trials.usable & ~trials.shifted)[own]][-_MOST_NETWORKS:].tolist()
    if not len(front) or not numbers:
        return []
    scorers = scorers_of(study, numbers)
    counts = np.stack([runner.validation_counts(scorer, _SHIFTS) for scorer in scorers], axis=1)
    # Of shifts with equal results the smallest is kept, and none that repeats a trial's.
    steps = np.argsort(np.abs(_SHIFTS), kind="stable")[1:]
    counts = np.concatenate(counts[steps])
    values = costs(trials.yardstick.measure(counts), trials.objective, trials.gaps)
    _, first = np.unique(np.vstack([current, values]).round(12), axis=0, return_index=True)
    new = np.sort(first[first >= len(current)]) - len(current)
    new = new[np.isfinite(values[new]).all(axis=1) & ~trials.yardstick.is_degenerate(counts[new])]
    picks = new[most_useful(values[new], front, corner_of(trials, own[0]), count, random)]
    shifts, networks = _SHIFTS[steps[picks // len(numbers)]].tolist(), picks % len(numbers)
    return [
        (trials.parameters[numbers[at]] | {SHIFT: shift}, scorers[at].with_threshold(shift))
        for shift, at in zip(shifts, networks, strict=True)
    ]
