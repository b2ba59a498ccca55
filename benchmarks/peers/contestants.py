"""Each contestant learns from a sample and offers models. None sees a group at prediction."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.peers.boosting import Boosting
from benchmarks.peers.tasks import People, Sample
from fairopt import FairSearch

Model = Callable[[People], np.ndarray]


@dataclass(frozen=True)
class Offer:
    """Models, and the (models, 2) accuracies and gaps that the contestant expects of them."""

    models: list[Model]
    estimates: np.ndarray


def _validated(sample: Sample, models: list[Model]) -> Offer:
    validation = sample.parts[1]
    estimates = [validation.measure(model(validation), sample.task.gap) for model in models]
    return Offer(models, np.array(estimates))


def fitted_search(people: People, **keywords: object) -> FairSearch:
    """Its test rows, which influence nothing, are stand-ins."""
    rows = people[np.arange(len(people) * 5 // 4) % len(people)]
    parts = np.where(np.arange(len(rows)) < len(people), "train", "test")
    search = FairSearch(**keywords)
    return search.fit(rows.features, rows.labels, sensitive_features=rows.groups, split=parts)


def fairopt(sample: Sample, budgets: np.ndarray, **keywords: object) -> Offer:
    """The front of a default study."""
    gap = sample.task.gap
    search = fitted_search(sample.people, gaps=gap, random_state=sample.seed, **keywords)
    front = search.front_
    models = [lambda new, n=n: search.model(n).predict(new.features) for n in front.trial]
    return Offer(models, front[["val_accuracy", f"val_{gap}"]].to_numpy())


def oxonfair_predictor(sample: Sample, is_tuned: bool, own: Any = None) -> tuple[Any, Model]:
    """Its `hybrid` search on LightGBM for the group, and for the outcome unless a fitted model is
    its `own`; and what turns people into its inputs.
    """
    from oxonfair import DataDict, FairPredictor

    boosting, (train, validation) = Boosting(sample, is_tuned), sample.parts
    fitted = [
        boosting.model(target).fit(boosting.inputs(train), getattr(train, target))
        for target in ("labels", "groups")[own is not None :]
    ]
    known: dict[int, np.ndarray] = {}

    def probabilities(people: People) -> np.ndarray:
        if id(people) not in known:
            parts = [] if own is None else [own.predict_proba(people.features)]
            known[id(people)] = np.hstack(
                parts + [m.predict_proba(boosting.inputs(people)) for m in fitted]
            )
        return known[id(people)]

    likeliest = probabilities(validation)[:, 2:].argmax(axis=1)
    predictor = FairPredictor(
        lambda rows: rows[:, :2].copy(),
        DataDict(validation.labels, probabilities(validation), validation.groups),
        inferred_groups=lambda rows: rows[:, 2:],
        # The hybrid search fails where some group is never the likeliest.
        use_fast="hybrid" if len({*likeliest}) == len({*validation.groups}) else False,
    )
    return predictor, probabilities


def oxonfair(sample: Sample, budgets: np.ndarray, is_tuned: bool, own: Any = None) -> Offer:
    """Its whole frontier."""
    from oxonfair import group_metrics

    predictor, probabilities = oxonfair_predictor(sample, is_tuned, own)
    rate = group_metrics.pos_pred_rate if sample.task.gap == "dp" else group_metrics.true_pos_rate
    predictor.fit(group_metrics.accuracy, rate.max_diff, 1.0)

    def predict(bound: float, people: People) -> np.ndarray:
        predictor.fit(group_metrics.accuracy, rate.max_diff, bound, recompute=False)
        return predictor.predict(probabilities(people))

    return _validated(sample, [partial(predict, bound) for bound in predictor.frontier[0][1]])


def _moment(sample: Sample, **options: float) -> object:
    from fairlearn.reductions import DemographicParity, TruePositiveRateParity

    return (DemographicParity if sample.task.gap == "dp" else TruePositiveRateParity)(**options)


def grid_search(sample: Sample, budgets: np.ndarray, is_tuned: bool) -> Offer:
    """41 points in a range fitted to the smaller of two groups; 63 with four groups."""
    from fairlearn.reductions import GridSearch

    boosting, train = Boosting(sample, is_tuned), sample.parts[0]
    shares = train.counted(sample.task.gap).mean(axis=0)
    reach = (1.5 if sample.task.gap == "dp" else 3.0) * shares.min()
    # Fairlearn's multiplier acts on the first row's group, scaled by the other's share.
    size, limit = 41, reach / (1 - shares[train.groups[0]] / shares.sum())
    if len(shares) > 2:
        size, limit = 63, 2 * reach
    search = GridSearch(boosting.model(), _moment(sample), grid_size=size, grid_limit=limit)
    search.fit(boosting.inputs(train), train.labels, sensitive_features=train.groups)
    models = [lambda new, m=m: m.predict(boosting.inputs(new)) for m in search.predictors_]
    return _validated(sample, models)


def exponentiated_gradient(sample: Sample, budgets: np.ndarray, is_tuned: bool) -> Offer:
    """One fit for each budget, and one at parity. Random decisions count in expectation."""
    from fairlearn.reductions import ExponentiatedGradient

    boosting, train = Boosting(sample, is_tuned), sample.parts[0]
    sizes, estimator = train.counted(sample.task.gap).sum(axis=0), boosting.model()

    def fitted(budget: float) -> Model:
        # Fairlearn bounds each group's distance from the overall rate, not from the other groups.
        reach = 1 - sizes.min() / sizes.sum() if len(sizes) == 2 else 0.5
        model = ExponentiatedGradient(estimator, _moment(sample, difference_bound=budget * reach))
        model.fit(boosting.inputs(train), train.labels, sensitive_features=train.groups)
        return lambda new: model._pmf_predict(boosting.inputs(new))[:, 1]

    return _validated(sample, [fitted(budget) for budget in (1e-4, *budgets)])


def fairgbm(sample: Sample, budgets: np.ndarray, is_tuned: bool) -> Offer:
    """Six speeds of its multipliers, times each budget. It has no constraint for `dp`."""
    import fairgbm

    boosting, train = Boosting(sample, is_tuned), sample.parts[0]
    settings = boosting.settings() | {"objective": "constrained_cross_entropy"}
    rounds, categories = settings.pop("n_estimators", 100), settings.pop("categorical_column")

    def fitted(speed: float, tolerance: float) -> Model:
        rows = fairgbm.Dataset(
            boosting.inputs(train),
            train.labels,
            constraint_group=train.groups,
            categorical_feature=categories,
        )
        constraint = {"constraint_type": "FNR", "constraint_fnr_tolerance": tolerance}
        constraint["multiplier_learning_rate"] = speed
        booster = fairgbm.train(settings | constraint, rows, rounds, categorical_feature=categories)
        return lambda new: booster.predict(boosting.inputs(new), raw_score=True) > 0

    speeds = np.geomspace(3e-3, 1, 6)  # Faster ones collapse the model at a tight tolerance.
    return _validated(sample, [fitted(speed, budget) for speed in speeds for budget in budgets])


def fairret(sample: Sample, budgets: np.ndarray) -> Offer:
    """An MLP on fairopt's inputs for each of 12 strengths, trained until it stops gaining."""
    import torch
    from fairret import statistic
    from fairret.loss import NormLoss
    from torch import nn

    encode, gap = _encoder(sample), sample.task.gap
    violation = NormLoss(statistic.PositiveRate() if gap == "dp" else statistic.TruePositiveRate())
    train, validation = (
        (encode(part), torch.tensor(part.labels).float()[:, None], torch.tensor(part.counted("dp")))
        for part in sample.parts
    )

    def fitted(strength: float) -> Model:
        torch.manual_seed(sample.seed)
        network = nn.Sequential(nn.Linear(train[0].shape[1], 32), nn.ReLU(), nn.Linear(32, 1))
        optimizer = torch.optim.AdamW(network.parameters(), 0.01, weight_decay=1.0)
        plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.3, patience=2)

        def loss(inputs: torch.Tensor, labels: torch.Tensor, groups: torch.Tensor) -> torch.Tensor:
            logits = network(inputs)
            penalty = violation(logits, groups.float(), *([] if gap == "dp" else [labels]))
            return (
                nn.functional.binary_cross_entropy_with_logits(logits, labels) + strength * penalty
            )

        while optimizer.param_groups[0]["lr"] > 5e-4:
            for rows in torch.randperm(len(train[0])).tensor_split(max(len(train[0]) // 1024, 6)):
                optimizer.zero_grad()
                loss(*(values[rows] for values in train)).backward()
                optimizer.step()
            plateau.step(loss(*validation).item())
        return lambda new: (network(encode(new))[:, 0] > 0).numpy()

    return _validated(sample, [fitted(s) for s in (0, *np.geomspace(0.005, 1.0, 11))])


def _encoder(sample: Sample) -> Callable[[People], object]:
    import torch

    from fairopt.config import build_config
    from fairopt.data.columns import read_columns
    from fairopt.data.dataset import prepare
    from fairopt.data.encoding import Projection
    from fairopt.data.table import as_table

    frames = [
        part.features.assign(y=part.labels, group=part.groups, part=name)
        for part, name in zip(sample.parts, ("train", "test"), strict=True)
    ]
    config = build_config({"target": "y", "sensitive": "group", "split": "part"})
    dataset = prepare(as_table(pd.concat(frames)), config)
    projection = Projection(dataset.encoder, dataset.train.codes, "bins")
    columns = dataset.encoder.columns
    return lambda new: torch.tensor(projection(read_columns(columns, as_table(new.features))))


_BOOSTED = {
    "OxonFair": oxonfair,
    "GridSearch": grid_search,
    "ExponentiatedGradient": exponentiated_gradient,
    "FairGBM": fairgbm,
}
# Each peer's entries, of which the better one stands for it on a task.
PEERS = {
    name: {f"{name}-tuned": partial(run, is_tuned=True), name: partial(run, is_tuned=False)}
    for name, run in _BOOSTED.items()
} | {"fairret": {"fairret": fairret}}
ENTRIES = {"fairopt": fairopt} | {name: run for own in PEERS.values() for name, run in own.items()}
