"""SHAP summaries of a study's models. They hold averages, and no person's row."""

from collections.abc import Iterable

import numpy as np

from fairopt.data.dataset import Dataset
from fairopt.metrics.counts import divide
from fairopt.model.explain import evaluations_per_row
from fairopt.model.served import explain_models
from fairopt.search.observer import Observer
from fairopt.selection.models import models_of
from fairopt.storage.study import Study

_MOST_ROWS, _FEWEST_ROWS = 400, 16
_CELL_BUDGET = 6_000_000


class Explainer(Observer):
    def finished(self, study: Study, dataset: Dataset) -> None:
        explain_trials(study, dataset, study.trials.landmarks().values())


def explain_trials(study: Study, dataset: Dataset, numbers: Iterable[int]) -> None:
    """Store the summary of each of these trials that has none."""
    missing = [number for number in dict.fromkeys(numbers) if study.explanation(number) is None]
    if not missing:
        return
    chosen, weights = _balanced_sample(dataset)
    rows = dataset.validation[chosen]
    values = explain_models(models_of(study, missing), rows.codes)
    membership = np.zeros((dataset.spec.group_index.size, len(rows)))
    membership[rows.group_ids.T, np.arange(len(rows))] = weights
    for number, by_row in zip(missing, values, strict=True):
        summary = {
            "importance": weights @ np.abs(by_row) / weights.sum(),
            "group_means": divide(membership @ by_row, membership.sum(axis=1, keepdims=True)),
            "group_rows": np.count_nonzero(membership, axis=1),
        }
        study.add_explanation(number, summary)


def _balanced_sample(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """As many validation rows of each group, and the weights that undo that balance."""
    background = np.zeros((len(dataset.encoder.background), len(dataset.encoder.columns)))
    affordable = _CELL_BUDGET // (evaluations_per_row(background) * background.shape[1])
    groups = dataset.validation.group_ids[:, 0]
    present, sizes = np.unique(groups, return_counts=True)
    each = -(-int(np.clip(affordable, _FEWEST_ROWS, _MOST_ROWS)) // len(present))
    shuffled = np.random.default_rng(0).permutation(len(groups))
    picks = [shuffled[groups[shuffled] == group][:each] for group in present]
    chosen = np.concatenate(picks)
    taken = np.minimum(sizes, each)
    return chosen, dataset.validation.weights[chosen] * np.repeat(sizes / taken, taken)
