"""What a study found, in words and in short tables."""

import numpy as np

from fairopt.measures import pareto
from fairopt.measures.yardstick import unfairness
from fairopt.store.study import Study


def unpenalised_gaps(study: Study) -> tuple[str, bool]:
    """One line on the first trial's gaps, and whether any of them may be nothing but noise."""
    trials = study.trials
    if trials.failed[0]:
        return "The unpenalised model failed in training.", True
    intervals = study.evidence([0], "val").intervals(trials.measures["val"]["auc"][:1])
    parts, doubtful = [], []
    for gap in trials.gaps:
        (low,), (high,) = intervals[gap]
        parts.append(f"{gap} {trials.measures['val'][gap][0]:.3f} (95%: {low:.3f} to {high:.3f})")
        if not min(unfairness(gap, low), unfairness(gap, high)) > 0:
            doubtful.append(gap)
    line = f"Unpenalised model on the validation rows: {', '.join(parts)}."
    if doubtful:
        line += f" The unpenalised gap in {' and '.join(doubtful)} can't be told from zero."
    return line, bool(doubtful)


def roles(study: Study) -> dict[int, str]:
    """What each landmark trial is, such as "knee" or "knee, fairest"."""
    named: dict[int, list[str]] = {}
    for role, number in study.trials.landmarks().items():
        named.setdefault(number, []).append(role)
    return {number: ", ".join(names) for number, names in named.items()}


def digest(study: Study, most: int = 8) -> list[int]:
    """The landmarks and a few trials along the front, from the widest first gap down."""
    trials = study.trials
    gap = trials.costs()[:, 1]
    front = np.array(trials.front(gaps=trials.gaps[:1]), dtype=int)
    front = front[np.isin(front, trials.front())]
    shown = {*front[pareto.spread_evenly(gap[front], most)].tolist(), *roles(study)}
    return sorted(shown, key=lambda number: (-gap[number], number))
