"""What a study found, in words and in short tables."""

import numpy as np

from fairopt.metrics import pareto
from fairopt.storage.study import Study


def unpenalised_gaps(study: Study) -> tuple[str, bool]:
    """One line on the unpenalised model's gaps, and whether any may be nothing but noise."""
    trials = study.trials
    if trials.failed[trials.unpenalised]:
        return "The unpenalised model failed in training.", True
    first, figures = trials.unpenalised, trials.measures["val"]
    parts = [
        f"{gap} {figures[gap][first]:.3f} (95%: {low:.3f} to {high:.3f})"
        for gap, (low, high) in trials.noise.intervals.items()
    ]
    line = f"Unpenalised model on the validation rows: {', '.join(parts)}."
    if doubtful := trials.doubtful_gaps:
        line += f" The unpenalised gap in {' and '.join(doubtful)} can't be told from zero."
    return line, bool(doubtful)


def no_front(study: Study) -> str:
    """Why a study has no front."""
    trials, first = study.trials, study.trials.unpenalised
    if trials.failed[first]:
        return "No trial is on the front: the unpenalised model failed in training."
    if study.spec.is_degenerate(trials.counts_on("val")[first]):
        return (
            "No trial is on the front: even with no penalty, the model hardly ever gives one of "
            "the answers. --objective balanced_accuracy or --decision-rate would make it."
        )
    return (
        "No trial is on the front: even with no penalty, the model's validation AUC, "
        f"{trials.measures['val']['auc'][first]:.3f}, is not clearly above chance. The features "
        "say too little about the outcome."
    )


def roles(study: Study) -> dict[int, str]:
    """What each landmark trial is, such as "knee" or "knee, fairest"."""
    named: dict[int, list[str]] = {}
    for role, number in study.trials.landmarks().items():
        named.setdefault(number, []).append(role)
    return {number: ", ".join(names) for number, names in named.items()}


def standing(study: Study) -> dict[int, str]:
    """Which trial is "chosen", and which are "confirmed"."""
    named, last = dict.fromkeys(study.confirmations, "confirmed"), study.last_selection
    if last:
        named[last["trial"]] = "chosen, confirmed" if last["confirmed"] else "chosen"
    return named


def digest(study: Study, most: int = 8) -> list[int]:
    """The landmarks and a few trials along the front, from the widest first gap down."""
    trials = study.trials
    gap = trials.costs()[:, 1]
    front = np.array(trials.edge(trials.gaps[:1]), dtype=int)
    shown = {*front[pareto.spread_evenly(gap[front], most)].tolist(), *roles(study)}
    return sorted(shown, key=lambda number: (-gap[number], number))
