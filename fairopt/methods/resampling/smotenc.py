"""SMOTENC as a step before any method: it balances the groups on the training rows alone."""

from dataclasses import replace

import numpy as np
from imblearn.over_sampling import SMOTENC
from sklearn import config_context

from fairopt.data.rows import Rows, constrained_groups
from fairopt.methods.interface import Task

_NEIGHBOURS = 5
# SMOTENC compares all pairs of rows, so a large cell is grown from samples of it.
_MOST_PARENTS, _MOST_CHILDREN = 5_000, 20_000
_WORKING_MEGABYTES = 64


def balance_groups(task: Task) -> tuple[Rows, list[str]]:
    """Grow each group to the largest one's size, keeping its share of each label."""
    train, group_index = task.train, task.spec.group_index
    groups = constrained_groups(group_index, train.group_ids)
    known = groups >= 0
    sizes = np.bincount(groups[known])
    random = np.random.default_rng(task.config.seed)
    parts, notices = [train], []
    for group, label in np.unique(np.column_stack([groups, train.labels])[known], axis=0):
        cell = train[(groups == group) & (train.labels == label)]
        missing = round(len(cell) * (sizes.max() / sizes[group] - 1))
        if missing and len(cell) < 2:
            name = " × ".join(
                group_index.group(cell.group_ids[0, a]) for a in group_index.constrained
            )
            which = "positive" if label else "negative"
            notices.append(
                f"SMOTENC skips the one training row of {name!r} with the {which} label."
            )
            continue
        for done in range(0, missing, _MOST_CHILDREN):
            parents = cell[random.permutation(len(cell))[:_MOST_PARENTS]]
            count = min(_MOST_CHILDREN, missing - done)
            models = parents[random.integers(len(parents), size=count)]
            codes = _synthesise(parents.codes, task.encoder.is_category, count, random)
            parts.append(replace(models, codes=codes))
    return Rows.join(parts), notices


def _synthesise(
    codes: np.ndarray, is_category: np.ndarray, count: int, random: np.random.Generator
) -> np.ndarray:
    numbers = np.ma.masked_invalid(codes[:, ~is_category])
    centre, spread = numbers.mean(axis=0).filled(0), numbers.std(axis=0).filled(0)
    scaled = (numbers.filled(np.nan) - centre) / np.where(spread > 0, spread, 1)
    # SMOTENC needs numbers that vary, and a category. Whether a number is missing is one, which
    # also carries gaps over to the new rows; noise stands in where no number varies.
    noise = random.standard_normal((len(codes), int(np.median(np.append(spread, 0)) == 0)))
    continuous = np.hstack([np.nan_to_num(scaled), noise])
    table = np.hstack([continuous, np.isnan(scaled), codes[:, is_category]])
    sampler = SMOTENC(
        categorical_features=list(range(continuous.shape[1], table.shape[1])),
        sampling_strategy={1: len(codes) + count},
        k_neighbors=min(_NEIGHBOURS, len(codes) - 1),
        random_state=int(random.integers(2**31)),
    )
    # It also insists on a second class, so the first row is repeated as one.
    classes = np.append(0, np.ones(len(codes), int))
    with config_context(working_memory=_WORKING_MEGABYTES):
        made = sampler.fit_resample(np.vstack([table[:1], table]), classes)[0][-count:]
    values, _, is_missing, categories = np.split(
        made, np.cumsum([scaled.shape[1], noise.shape[1], scaled.shape[1]]), axis=1
    )
    new = np.empty((count, codes.shape[1]))
    new[:, is_category] = categories
    new[:, ~is_category] = np.where(is_missing, np.nan, values * spread + centre)
    return new
