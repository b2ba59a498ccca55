"""The decisions of the system that a study's models would replace."""

import numpy as np

from fairopt.config import StudyConfig
from fairopt.data.labels import Labels, positive_like, read_labels
from fairopt.data.parsing import as_numbers, holds_numbers
from fairopt.data.table import Table, split_specification
from fairopt.data.text import LABEL_BLANKS, levels_of
from fairopt.errors import InputError, counted
from fairopt.metrics.intervals import Rates, difference_upper, z_score
from fairopt.metrics.rates import FPR, TPR
from fairopt.metrics.thresholds import cut_for

_MOST_MISSING = 0.05


def rows_with_a_value(
    table: Table, rule: str, role: str, used: np.ndarray, notices: list[str]
) -> np.ndarray:
    """The user's system has to be measured on the same people as the models, so a few rows go."""
    name, _ = split_specification(rule, table)
    values = as_numbers(table.frame[name])
    kept = used & (
        levels_of(table.frame[name], LABEL_BLANKS).codes >= 0
        if values is None
        else ~np.isnan(values)
    )
    missing = counted(used.sum() - kept.sum(), "row")
    if kept.sum() < (1 - _MOST_MISSING) * used.sum():
        raise InputError(
            f"The {role} column {name!r} is empty in {missing}, too many to leave out. "
            "Fill it in, or keep only the rows that the current system decided."
        )
    if kept.sum() < used.sum():
        notices.append(f"Left out {missing} with no value in the {role} column {name!r}.")
    return kept


def read_incumbent(
    table: Table,
    config: StudyConfig,
    words: Labels,
    labels: np.ndarray,
    validation: np.ndarray,
    notices: list[str],
) -> np.ndarray:
    """Whether the incumbent says yes to each row. A score is cut where a model's would be."""
    name, rule = split_specification(config.incumbent or "", table)
    levels, rate = levels_of(table.frame[name], LABEL_BLANKS), config.fixed_rate
    is_score = len(levels.keys) > 2 and holds_numbers(table.frame[name])
    scores = table.numbers(name) if is_score and not rule else None
    if scores is not None and (rate or (scores.min() >= 0 and scores.max() <= 1)):
        cut = cut_for(scores[validation], np.ones(validation.sum()), rate) if rate else 0.5
        decisions, other = scores > cut, f"..{cut:.3g}"
        notices.append(
            f"The incumbent says yes where {name!r} is above {cut:.3g}, "
            f"which is {decisions[validation].mean():.1%} of the validation rows."
        )
    else:
        positive = rule[1:] or (None if is_score else positive_like(words, levels))
        if positive is None:
            raise InputError(
                f"Say which values of the incumbent column mean {words.positive!r}, as in "
                f"--incumbent '{name}={levels.names[-1]}' or, for scores, "
                f"--incumbent '{name}=600..'"
            )
        own, codes = read_labels(table, name, positive=positive, notices=[])
        decisions, other = codes == 1, "..600" if is_score else str(own.negative)
    if is_below_chance(decisions[validation], labels[validation]):
        raise InputError(
            f"The incumbent does worse than guessing, so {name!r} probably runs the other way. "
            f"Say which of its values mean {words.target} = {words.positive!r} as COL=VALUE, "
            f"such as --incumbent '{name}={other}'"
        )
    return decisions


def is_below_chance(decisions: np.ndarray, labels: np.ndarray) -> bool:
    counts = np.bincount(2 * labels + decisions, minlength=4).reshape(2, 2)
    hits, false_alarms = (Rates(rate(counts), rate.sizes(counts)) for rate in (TPR, FPR))
    return bool(difference_upper(hits, false_alarms, z_score(0.9)) < 0)
