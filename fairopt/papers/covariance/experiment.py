"""The article's curves on one data set and one seed, all from ordinary studies."""

from dataclasses import dataclass

import numpy as np

from fairopt.data.dataset import Dataset, prepare
from fairopt.data.table import Table
from fairopt.io.builtin import configure
from fairopt.model.predictor import score_codes
from fairopt.search.loop import run_study
from fairopt.selection.models import models_of

GROUPS = {"adult": "sex", "bank": "age:25"}
CLASSIFIERS = ("logistic", "svm")
RIVALS = ("prejudice-remover", "preferential-sampling")
METHODS = [f"{form}-{one}" for form in ("covariance", "necessity") for one in CLASSIFIERS]
_POINTS = 24


@dataclass(frozen=True)
class Curve:
    """One method's models, by rising parameter.

    `loss` and `covariance` are on the training rows, relative to the unconstrained model's.
    `accuracy` and `p_rule`, a percentage, are on the test rows.
    """

    parameter: np.ndarray
    loss: np.ndarray
    covariance: np.ndarray
    accuracy: np.ndarray
    p_rule: np.ndarray

    def accuracy_at(self, p_rules: np.ndarray) -> np.ndarray:
        """Interpolated up to the curve's highest p%; NaN where the curve doesn't reach."""
        rising = np.argsort(self.covariance)[::-1]
        rising = rising[: self.p_rule[rising].argmax() + 1]
        order = rising[self.p_rule[rising].argsort()]
        return np.interp(p_rules, self.p_rule[order], self.accuracy[order], np.nan, np.nan)


def curves(name: str, table: Table, seed: int) -> dict[str, Curve]:
    settings = {"data": name, "sensitive": GROUPS[name], "objective": "accuracy", "seed": seed}
    dataset = prepare(table, configure(settings | {"methods": METHODS}))
    return {method: _curve(dataset, settings, method) for method in (*METHODS, *RIVALS)}


def _curve(dataset: Dataset, settings: dict[str, object], method: str) -> Curve:
    # The rivals' useful range depends on the data, so the search has to find it.
    sampler = {"trials": 2 * _POINTS, "round_size": 16} if method in RIVALS else {"sampler": "grid"}
    study = run_study(
        configure(settings | {"methods": method, "trials": _POINTS} | sampler), dataset
    )
    trials, train = study.trials, dataset.train
    values = np.array([next(iter(parameters.values())) for parameters in trials.parameters])
    numbers = [int(number) for number in np.argsort(values) if trials.usable[number]]
    predictors = [model.predictor for model in models_of(study, [0, *numbers])]
    margins = score_codes(predictors, dataset.encoder, train.codes)
    signed = margins * (2 * train.labels - 1)
    loss = (np.maximum(0, 1 - signed) if "svm" in method else np.logaddexp(0, -signed)).mean(axis=1)
    group = train.group_ids[:, 0]
    covariance = margins @ (group - group.mean())
    test = trials.measures["test"]
    return Curve(
        values[numbers],
        loss[1:] / loss[0],
        covariance[1:] / covariance[0],
        test["accuracy"][numbers],
        100 * test["impact_ratio"][numbers],
    )
