"""What is stored holds no word or number that fewer than five people share, unless rounded."""

import numpy as np
import pandas as pd

FEWEST_PEOPLE = 5
# With fewer entities than this, they are sites or vacancies, and each row is its own person.
_MANY_ENTITIES = 100
_STEPS_IN_THE_MIDDLE_HALF = 20


def people_of(entities: np.ndarray) -> np.ndarray:
    """A number for each row's person."""
    is_personal = len(pd.unique(entities)) >= _MANY_ENTITIES
    return entities if is_personal else np.arange(len(entities))


def headcounts(codes: np.ndarray, people: np.ndarray, size: int) -> np.ndarray:
    """How many people have each code from 0 to `size` - 1. A code of -1 counts nowhere."""
    if not (np.diff(people) > 0).all():
        codes = pd.unique(people.astype(np.int64) * (size + 1) + codes + 1) % (size + 1) - 1
    return np.bincount(codes + 1, minlength=size + 1)[1:]


def blurred(values: np.ndarray, people: np.ndarray) -> tuple[np.ndarray, float]:
    """The values, with each that few people share rounded, and the step that it is rounded to.

    The most extreme people's values, which stand out even when rounded, become the fifth's.
    """
    is_finite = np.isfinite(values)
    distinct, codes = np.unique(values[is_finite], return_inverse=True)
    if not len(distinct):
        return np.full(len(values), np.nan), 0.0
    people = people[is_finite]
    low, high = (_fifth(sign * distinct[codes], people) * sign for sign in (1, -1))
    low, high = min(low, high), max(low, high)
    quartiles = np.quantile(distinct / 2, [0.25, 0.75])  # Halved, so that nothing overflows.
    spread = 2 * (np.ptp(quartiles) / _STEPS_IN_THE_MIDDLE_HALF) or abs(low) / 100 or 1.0
    exponent = int(np.floor(np.log10(spread)))
    is_shared = headcounts(codes, people, len(distinct)) >= FEWEST_PEOPLE
    if abs(exponent) < 15:
        rounded = np.round(distinct, -exponent)
    else:
        rounded = np.array([float(f"{value:.3g}") for value in distinct])
    kept = np.where(is_shared, distinct, rounded)
    ends = kept[np.searchsorted(distinct, [low, high])]
    result = values.copy()
    result[is_finite] = kept[codes]
    return result.clip(ends.min(), ends.max()), min(10.0**exponent, _least_step(kept))


def _fifth(values: np.ndarray, people: np.ndarray) -> float:
    """The least value that five people have or are below."""
    for _ in range(FEWEST_PEOPLE):
        least, others = values.min(), people != people[values.argmin()]
        if not others.any():
            break
        values, people = values[others], people[others]
    return float(least)


def _least_step(values: np.ndarray) -> float:
    return 2 * float(np.diff(np.unique(values) / 2).min(initial=np.inf))
