"""The decisions of the system that a study's models would replace."""

import numpy as np

from fairopt.config import StudyConfig
from fairopt.data.groups import split_specification
from fairopt.data.labels import Labels, conventional_positive, read_labels
from fairopt.data.parsing import parse_numbers
from fairopt.data.table import Table
from fairopt.data.text import NUMBER_BLANKS, levels_of, value_key
from fairopt.errors import InputError, counted

_BLANKS = NUMBER_BLANKS - {"none"}
_MOST_MISSING = 0.05


def rows_with_incumbent(
    table: Table, config: StudyConfig, used: np.ndarray, notices: list[str]
) -> np.ndarray:
    """It has to be measured on the same people as the models, so a few rows without it go."""
    if config.incumbent is None:
        return used
    name, _ = split_specification(config.incumbent, table)
    kept = used & (levels_of(table.frame[name], _BLANKS).codes >= 0)
    missing = counted(used.sum() - kept.sum(), "row")
    if kept.sum() < (1 - _MOST_MISSING) * used.sum():
        raise InputError(
            f"The incumbent column {name!r} is empty in {missing}, too many to leave out. "
            "Fill it in, or keep only the rows that the current system decided."
        )
    if kept.sum() < used.sum():
        notices.append(f"Left out {missing} with no value in the incumbent column {name!r}.")
    return kept


def read_incumbent(
    table: Table, config: StudyConfig, labels: Labels, validation: np.ndarray, notices: list[str]
) -> np.ndarray:
    """Whether the incumbent says yes to each row. A score is cut where a model's would be."""
    name, rule = split_specification(config.incumbent or "", table)
    cells = table.frame[name]
    levels = levels_of(cells, _BLANKS)
    parsed = parse_numbers(cells, table.decimal)
    is_score = len(levels.keys) > 2 and not parsed.strays.any()
    if is_score and not rule:
        scores = parsed.values
        if config.decision_rate or (scores.min() >= 0 and scores.max() <= 1):
            rate = config.decision_rate
            cut = np.quantile(scores[validation], 1 - rate) if rate else 0.5
            notices.append(f"The incumbent says yes where {name!r} is above {cut:g}.")
            return scores > cut
    is_in_own_words = value_key(labels.positive) in levels.keys and not is_score
    positive = rule[1:] or (labels.positive if is_in_own_words else conventional_positive(levels))
    if positive is None:
        raise InputError(
            f"Say which values of the incumbent column mean {labels.positive!r}, as in "
            f"--incumbent '{name}={levels.names[-1]}' or, for scores, --incumbent '{name}=600..'"
        )
    return read_labels(table, name, positive=positive, notices=[])[1] == 1
