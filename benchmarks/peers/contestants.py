"""Each contestant fits on a split and gives its models. None sees a group at prediction.

A peer's time is that of fitting alone; fairopt's also takes in reading and measuring.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from fairlearn import reductions
from fairret import statistic
from fairret.loss import NormLoss
from oxonfair import DataDict, FairPredictor, group_metrics

from benchmarks.peers.tasks import Split
from benchmarks.timing import timed
from fairopt import FairSearch
from fairopt.config import build_config
from fairopt.data.columns import read_columns
from fairopt.data.dataset import prepare
from fairopt.data.encoding import Projection
from fairopt.data.table import as_table
from fairopt.measures import pareto
from fairopt.measures.area import MOST_MODELS
from fairopt.measures.counts import RATE_LABELS

PARTS = ("validation", "test")


@dataclass(frozen=True)
class Entry:
    """(models, 2) costs on the validation and the test rows."""

    seconds: float
    validation: np.ndarray
    test: np.ndarray


def _entry(
    split: Split, seconds: float, models: list[Callable], inputs: dict | None = None
) -> Entry:
    inputs = inputs or {part: split.rows(part)[0] for part in PARTS}
    return Entry(seconds, *(split.costs(p, [model(inputs[p]) for model in models]) for p in PARTS))


def reference(split: Split) -> Entry:
    seconds, model = timed(lambda: split.lightgbm().fit(*split.rows("train")[:2]))
    return _entry(split, seconds, [model.predict, lambda rows: np.zeros(len(rows))])


def fairopt(split: Split, **keywords: object) -> Entry:
    search = FairSearch(split.gap, random_state=split.seed, favourable=split.favourable, **keywords)
    arguments = {"sensitive_features": split.groups, "split": split.parts}
    seconds, _ = timed(lambda: search.fit(split.features, split.labels, **arguments))
    trials = search.study_.trials
    return Entry(seconds, trials.costs()[trials.usable], trials.costs(part="test")[trials.usable])


def oxonfair(split: Split) -> Entry:
    """LightGBM for the outcome and for the group, with the `hybrid` search."""
    start = time.perf_counter()
    features, labels, groups = split.rows("train")
    models = [split.lightgbm().fit(features, labels), split.lightgbm().fit(features, groups)]

    def probabilities(part: str) -> np.ndarray:
        return np.hstack([model.predict_proba(split.rows(part)[0]) for model in models])

    inputs = {"validation": probabilities("validation")}
    _, labels, groups = split.rows("validation")
    predictor = FairPredictor(
        lambda rows: rows[:, :2].copy(),
        DataDict(labels, inputs["validation"], groups),
        inferred_groups=lambda rows: rows[:, 2:],
        use_fast="hybrid",
    )
    rates = {"dp": "pos_pred_rate", "tpr": "true_pos_rate", "fpr": "false_pos_rate"}
    gap = getattr(group_metrics, rates[split.rate]).max_diff
    predictor.fit(group_metrics.accuracy, gap, 1.0)
    seconds = time.perf_counter() - start

    def predict(bound: float, rows: np.ndarray) -> np.ndarray:
        return predictor.fit(group_metrics.accuracy, gap, bound, recompute=False).predict(rows)

    bounds = predictor.frontier[0][1]
    chosen = [partial(predict, b) for b in bounds[pareto.spread_evenly(bounds, MOST_MODELS)]]
    return _entry(split, seconds, chosen, inputs | {"test": probabilities("test")})


def _moment(split: Split, **options: float) -> reductions.Moment:
    moments = {
        "dp": "DemographicParity",
        "tpr": "TruePositiveRateParity",
        "fpr": "FalsePositiveRateParity",
    }
    return getattr(reductions, moments[split.rate])(**options)


def grid_search(split: Split) -> Entry:
    """32 points. With two groups their range is fitted to the smaller one."""
    features, labels, groups = split.rows("train")
    limit = 1.0
    if groups.max() == 1:
        counted = np.array(RATE_LABELS[split.rate])[labels]
        shares = np.bincount(groups, counted) / len(groups)
        # Fairlearn's multiplier acts on the first row's group, scaled by the other's share.
        reach = (1.5 if split.rate == "dp" else 3.0) * shares.min()
        limit = reach / (1 - shares[groups[0]] / shares.sum())
    search = reductions.GridSearch(split.lightgbm(), _moment(split), grid_size=32, grid_limit=limit)
    seconds, _ = timed(lambda: search.fit(features, labels, sensitive_features=groups))
    return _entry(split, seconds, [model.predict for model in search.predictors_])


def exponentiated_gradient(split: Split) -> Entry:
    """The unconstrained model, and bounds at shares of its gap: four, or two with many groups."""
    features, labels, groups = split.rows("train")
    start = time.perf_counter()
    free = split.lightgbm().fit(features, labels)
    gap = split.costs("train", [free.predict(features)])[0, 1]
    models = [free.predict]
    # Fairlearn bounds each group's distance from the overall rate, not from the other groups.
    reach = gap * (1 - np.bincount(groups).min() / len(groups))
    for share in (0.02, 0.25, 0.5, 0.75) if groups.max() == 1 else (0.05, 0.3):
        moment = _moment(split, difference_bound=share * reach)
        model = reductions.ExponentiatedGradient(split.lightgbm(), moment)
        model.fit(features, labels, sensitive_features=groups)
        models.append(partial(model.predict, random_state=split.seed))
    return _entry(split, time.perf_counter() - start, models)


def fairret(split: Split) -> Entry:
    """An MLP for each of ten strengths, on fairopt's binned inputs, which suit it best."""
    table = as_table(split.features.assign(y=split.labels, group=split.groups, part=split.parts))
    dataset = prepare(table, build_config({"target": "y", "sensitive": "group", "split": "part"}))
    projection = Projection(dataset.encoder, dataset.train.codes, "bins")
    encoded = torch.tensor(projection(read_columns(dataset.encoder.columns, table)))
    inputs = {part: encoded[split.parts == part] for part in ("train", *PARTS)}
    _, labels, groups = split.rows("train")
    targets = torch.tensor(labels).float()[:, None]
    membership = torch.nn.functional.one_hot(torch.tensor(groups)).float()
    rates = {"dp": "PositiveRate", "tpr": "TruePositiveRate", "fpr": "FalsePositiveRate"}
    violation = NormLoss(getattr(statistic, rates[split.rate])())

    def train(strength: float) -> Callable:
        torch.manual_seed(split.seed)
        nn = torch.nn
        network = nn.Sequential(
            nn.Linear(projection.width, 32),
            nn.ReLU(),
            nn.Linear(32, 16),
            nn.ReLU(),
            nn.Linear(16, 1),
        )
        optimizer = torch.optim.AdamW(network.parameters(), 0.005, weight_decay=0.1)
        batches = [b for _ in range(8) for b in torch.randperm(len(labels)).split(1024)[:-1]]
        decay = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, len(batches))
        for rows in batches:
            logits = network(inputs["train"][rows])
            loss = nn.functional.binary_cross_entropy_with_logits(logits, targets[rows])
            given = () if split.rate == "dp" else (targets[rows],)
            loss += strength * violation(logits, membership[rows], *given)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            decay.step()
        return lambda rows: (network(rows)[:, 0] > 0).numpy()

    seconds, models = timed(lambda: [train(s) for s in (0, *np.geomspace(0.005, 1.0, 9))])
    return _entry(split, seconds, models, inputs)


PEERS = {
    "OxonFair": oxonfair,
    "GridSearch": grid_search,
    "ExponentiatedGradient": exponentiated_gradient,
    "fairret": fairret,
}
CONTESTANTS = {"reference": reference, "fairopt": fairopt, **PEERS}
