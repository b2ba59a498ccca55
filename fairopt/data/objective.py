"""The default objective, which follows from the settings and the labels alone."""

import numpy as np

from fairopt.config import StudyConfig
from fairopt.data.labels import Labels
from fairopt.metrics.objectives import Cost

RARE_OUTCOME = 0.15


def objective_for(
    config: StudyConfig, words: Labels, labels: np.ndarray, weights: np.ndarray, notices: list[str]
) -> str:
    """Where an outcome is rare, the most accurate model would hardly ever predict it."""
    if config.costs:
        return Cost.name
    shares = np.bincount(labels, weights, minlength=2) / weights.sum()
    if config.objective or config.fixed_rate or shares.min() >= RARE_OUTCOME:
        return config.objective or "accuracy"
    notices.append(
        f"Only {shares.min():.1%} of the rows have {words.target} = "
        f"{words[int(shares.argmin())]!r}, so the objective is balanced accuracy. "
        "--objective accuracy overrides that."
    )
    return "balanced_accuracy"
