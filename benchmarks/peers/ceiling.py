"""The best accuracy at each gap that a rule blind to the group reaches on a population.

The rule says yes where 2·P(y | x) − 1 exceeds the multipliers times the row's effect on each
group's rate. Both probabilities come from boosted trees fitted on all rows outside the population.
"""

import numpy as np
from lightgbm import LGBMClassifier, early_stopping
from scipy.optimize import minimize
from scipy.spatial import ConvexHull
from scipy.special import expit

from benchmarks.peers.tasks import People, Task

_SOFTNESS, _TARGETS, _STOPPING_ROWS = 0.02, 24, 15_000


def ceiling_of(task: Task) -> np.ndarray:
    """(points, 2) accuracies and gaps, by rising gap. The last is the unconstrained rule's."""
    population, others = task.population, task.others
    chance = _probabilities(others, others.labels, population)[:, 1]
    counted = others[np.flatnonzero(others.counted(task.gap).any(axis=1))]
    members = _probabilities(counted, counted.groups, population)
    members *= chance[:, None] if task.gap == "eo" else 1
    effects = members / members.mean(axis=0)
    # Scaled by the groups' shares, so that every multiplier is of about the same size.
    effects = (effects[:, 1:] - effects[:, :1]) * (members.mean(axis=0) / members.mean(0).sum())[1:]
    gain = 2 * chance - 1
    points = [population.measure(gain > 0, task.gap)]
    multipliers = np.zeros(effects.shape[1])
    for target in np.linspace(points[0][1], 0.001, _TARGETS)[1:]:
        multipliers = _best_multipliers(task, gain, effects, target, multipliers)
        points.append(population.measure(gain > effects @ multipliers, task.gap))
    return _upper_envelope(np.array(points))


def _probabilities(people: People, classes: np.ndarray, population: People) -> np.ndarray:
    model = LGBMClassifier(
        n_estimators=1500,
        learning_rate=0.06 if classes.max() == 1 else 0.12,
        num_leaves=63,
        colsample_bytree=0.5,
        reg_lambda=10,
        cat_smooth=25,
        cat_l2=20,
        verbose=-1,
        n_jobs=1,
    )
    features, cut = people.features, _STOPPING_ROWS * len(people) // (len(people) + 100_000)
    model.fit(
        features[cut:],
        classes[cut:],
        eval_set=[(features[:cut], classes[:cut])],
        callbacks=[early_stopping(30, verbose=False)],
    )
    return model.predict_proba(population.features)


def _best_multipliers(
    task: Task, gain: np.ndarray, effects: np.ndarray, target: float, start: np.ndarray
) -> np.ndarray:
    """The most expected accuracy with every true gap of the rounded rule within `target`."""
    counted = task.population.counted(task.gap)
    counted = counted / counted.sum(axis=0)

    def yes(multipliers: np.ndarray) -> np.ndarray:
        return expit((gain - effects @ multipliers) / _SOFTNESS)

    def slack(multipliers: np.ndarray) -> np.ndarray:
        rates = yes(multipliers) @ counted
        return (target - (rates[:, None] - rates)).ravel()

    constraint = {"type": "ineq", "fun": slack}
    return minimize(
        lambda m: -10 * (yes(m) * gain).mean(), start, method="SLSQP", constraints=constraint
    ).x


def _upper_envelope(points: np.ndarray) -> np.ndarray:
    """Mixing two rules reaches every point between them, and a looser budget never costs."""
    free = points[0]
    points = points[points[:, 1] <= free[1]]
    floor = [[0, points[:, 1].min()], [0, free[1]]]
    corners = ConvexHull(np.vstack([points, floor])).vertices
    hull = points[corners[corners < len(points)]]
    hull = hull[np.argsort(hull[:, 1])]
    return np.column_stack([np.maximum.accumulate(hull[:, 0]), hull[:, 1]])
