"""SHAP summaries of a study's models. They hold averages, and no person's row."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from fairopt.data.dataset import Dataset
from fairopt.metrics.objectives import auc_of_histogram
from fairopt.model.attribution import explain_models
from fairopt.model.explain import evaluations_per_row
from fairopt.search.observer import Observer
from fairopt.selection.models import models_of
from fairopt.storage.study import Study

_MOST_ROWS, _FEWEST_ROWS = 400, 16
_CELL_BUDGET = 6_000_000
_PROXY_ROWS = 20_000


@dataclass(frozen=True)
class Evidence:
    """As many validation rows of each group, the weights that undo that balance, and how well
    each column tells the groups.
    """

    codes: np.ndarray
    weights: np.ndarray
    proxy: np.ndarray

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        background = np.zeros((len(dataset.encoder.background), len(dataset.encoder.columns)))
        affordable = _CELL_BUDGET // (evaluations_per_row(background) * background.shape[1])
        rows, groups = dataset.validation, dataset.validation.group_ids[:, 0]
        present, sizes = np.unique(groups, return_counts=True)
        each = -(-int(np.clip(affordable, _FEWEST_ROWS, _MOST_ROWS)) // len(present))
        shuffled = np.random.default_rng(0).permutation(len(groups))
        members = [shuffled[groups[shuffled] == group] for group in present]
        chosen = np.concatenate([rows[:each] for rows in members])
        taken = np.minimum(sizes, each)
        weights = rows.weights[chosen] * np.repeat(sizes / taken, taken)
        return cls(rows.codes[chosen], weights / weights.sum(), _proxy_strength(dataset))


class Explainer(Observer):
    """`evidence` is that of the first study that it saw."""

    evidence: Evidence | None = None

    def finished(self, study: Study, dataset: Dataset) -> None:
        evidence = Evidence.of(dataset)
        self.evidence = self.evidence or evidence
        explain_trials(study, evidence, study.trials.landmarks().values())


def unexplained(study: Study, numbers: Iterable[int]) -> list[int]:
    return [n for n in dict.fromkeys(numbers) if "leaning" not in (study.explanation(n) or {})]


def explain_trials(study: Study, evidence: Evidence, numbers: Iterable[int]) -> None:
    """Store the summary of each of these trials that has none."""
    if not (missing := unexplained(study, numbers)):
        return
    first = (
        missing[0] if study.trials.failed[study.trials.unpenalised] else study.trials.unpenalised
    )
    numbers = list(dict.fromkeys([first, *missing]))
    values = explain_models(models_of(study, numbers, with_statements=False), evidence.codes)
    for number in missing:
        own = values[numbers.index(number)]
        sizes = {"importance": np.abs(own), "leaning": np.abs(own - values[0])}
        summary = {name: evidence.weights @ size for name, size in sizes.items()}
        study.add_explanation(number, summary | {"proxy": evidence.proxy})


def _proxy_strength(dataset: Dataset) -> np.ndarray:
    """(attributes, columns): the AUC with which a column's bins tell a group from the others,
    learned on half of the rows and measured on the rest, as a mean over people's groups.
    """
    rows, group_index = dataset.validation.at_most(_PROXY_ROWS), dataset.spec.group_index
    bins, half = dataset.encoder.locate(rows.codes)[0], np.arange(len(rows)) % 2
    found = np.empty((len(group_index.constrained), rows.codes.shape[1]))
    for attribute, column in np.ndindex(*found.shape):
        shape = 2, group_index.size, bins[:, column].max() + 1
        cells = np.ravel_multi_index((half, rows.group_ids[:, attribute], bins[:, column]), shape)
        learn, judge = np.bincount(cells, rows.weights, np.prod(shape)).reshape(shape)[
            :, group_index.known(attribute)
        ]
        usual = learn.sum(axis=1, keepdims=True) / learn.sum()
        order = np.argsort((learn + 5 * usual) / (learn.sum(axis=0) + 5), axis=1)
        sides = [np.take_along_axis(side, order, 1) for side in (judge.sum(axis=0) - judge, judge)]
        found[attribute, column] = np.nansum(usual[:, 0] * auc_of_histogram(np.stack(sides, 1)))
    return found
