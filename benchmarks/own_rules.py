"""What the user's own model, floors, costs and monotone columns give, against their peers."""

import argparse
import os
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, cross_val_predict, train_test_split

from benchmarks.peers.contestants import fairopt, fitted_search, oxonfair, oxonfair_predictor
from benchmarks.peers.regret import judge, play, with_error
from benchmarks.peers.tasks import TUNING, People, Sample, Task
from fairopt import FairSearch

SEEDS = range(5)
CREDIT_RULES = {
    "increasing": ["PAY_0", *(f"PAY_{month}" for month in range(2, 7))],
    "decreasing": ["LIMIT_BAL", *(f"PAY_AMT{month}" for month in range(1, 7))],
}


def lightgbm(**settings: object) -> LGBMClassifier:
    usual = {"num_leaves": 12, "colsample_bytree": 0.5, "reg_lambda": 10, "cat_smooth": 25}
    return LGBMClassifier(**usual | settings, verbose=-1, n_jobs=1)


def credit() -> tuple[pd.DataFrame, pd.Series]:
    path = Path(os.environ["FAIROPT_DATA"]) / "default of credit card clients.xlsx"
    frame = pd.read_excel(path, header=1, index_col=0, engine="calamine")
    return frame.iloc[:, :-1], frame.iloc[:, -1]


def own_model() -> None:
    """Both get one fitted LightGBM, which learned from other rows, and the same new sample."""
    print("| task | fairopt | OxonFair | regret, paired | overshoot, paired |\n" + "|---" * 5 + "|")
    for task in TUNING[:4]:
        found = []
        for seed in SEEDS:
            old = task.others[np.arange(task.size) + seed * task.size]
            own = lightgbm().fit(old.features, old.labels)
            sample = Sample(task, seed, skipped=len(SEEDS) * task.size)
            entries = [partial(fairopt, estimator=FrozenEstimator(own))]
            entries += [partial(oxonfair, is_tuned=is_tuned, own=own) for is_tuned in (True, False)]
            found.append([judge(task, play(entry, sample)) for entry in entries])
        ours, *peers = np.swapaxes(found, 0, 1)
        theirs = min(peers, key=lambda one: one[:, 0].mean())
        cells = [f"{one[:, 0].mean():.2f}" for one in (ours, theirs)]
        print(f"| {task} | {' | '.join([*cells, *map(with_error, (ours - theirs).T)])} |")


def _accuracy_and_floor(people: People, decisions: np.ndarray) -> tuple[float, float]:
    counted = people.counted("eo")
    return np.mean(decisions == people.labels), (
        decisions @ counted.astype(float) / counted.sum(0)
    ).min()


def floors() -> None:
    """fairopt's accuracy is read off its own picks, at the true floor that OxonFair's reaches."""
    from oxonfair import group_metrics

    print("| task | floor | fairopt | OxonFair | points, paired |\n" + "|---" * 5 + "|")
    for task, floor in (
        (Task("income", "sex", "eo", 6_000), 0.85),
        (Task("income", "race", "eo", 30_000), 0.8),
        (Task("coverage", "race", "eo", 6_000), 0.7),
    ):
        found, people = [], task.population
        for sample in (Sample(task, seed) for seed in SEEDS):
            search = fitted_search(sample.people, floor={"tpr": floor}, random_state=sample.seed)
            front = search.front_
            aims = np.linspace(front.val_tpr_lowest.min(), front.val_tpr_lowest.max(), 8)
            picks = {front.trial[front.val_tpr_lowest >= aim].iloc[0] for aim in aims}
            curve = [
                _accuracy_and_floor(people, search.model(n).predict(people.features)) for n in picks
            ]
            accuracies, levels = np.array(sorted(curve, key=lambda point: point[1])).T
            for is_tuned in (True, False):
                predictor, inputs = oxonfair_predictor(sample, is_tuned)
                predictor.fit(group_metrics.accuracy, group_metrics.recall.min, floor)
                theirs, level = _accuracy_and_floor(people, predictor.predict(inputs(people)))
                found.append([np.interp(level, levels, accuracies, right=np.nan), theirs])
        ours, theirs = min(
            (np.array(found[at::2]).T for at in (0, 1)), key=lambda p: np.mean(p[0] - p[1])
        )
        print(
            f"| {task} | {floor} | {ours.mean():.4f} | {theirs.mean():.4f} "
            f"| {with_error(100 * (ours - theirs))} |"
        )


def _odds(chance: np.ndarray, people: People, fn: float | str) -> tuple[np.ndarray, np.ndarray]:
    """Each row's odds times what missing it costs, and that cost."""
    missed = np.broadcast_to(people.features[fn] if isinstance(fn, str) else fn, len(people))
    return chance * missed / (1 - chance), missed


def _best_threshold(chance: np.ndarray, people: People, fp: float, fn: float | str) -> float:
    odds, missed = _odds(chance, people, fn)
    order = np.argsort(-odds)
    return odds[order][np.cumsum(np.where(people.labels, missed, -fp)[order]).argmax()]


def costs() -> None:
    """How many percent more than the best of 12 LightGBMs the unpenalised model costs. The peer's
    threshold is the best one out of fold, or else in hindsight, on the very rows that judge it.
    """
    grid = {"num_leaves": [4, 12, 40], "n_estimators": [100, 300], "learning_rate": [0.03, 0.1]}
    print("| rows | fp | fn | out of fold | in hindsight |\n" + "|---" * 5 + "|")
    for table, settings in (
        ("income", [(1, 5), (3, 1)]),
        ("coverage", [(1, 5), (3, 1)]),
        ("credit", [(1, 5), (40_000, "LIMIT_BAL")]),
    ):
        excess = []
        for seed in SEEDS[:3]:
            if table == "credit":
                X, y = credit()
                everyone = People(X.drop(columns="SEX"), y.to_numpy(), X.SEX.to_numpy())
                parts = train_test_split(np.arange(len(y)), test_size=0.5, random_state=seed)
                known, new = (everyone[part] for part in parts)
            else:
                sample = Sample(Task(table, "race", "dp", 15_000), seed)
                known, new = sample.people, sample.task.population
            tuned = GridSearchCV(lightgbm(), grid, scoring="neg_log_loss")
            chance = tuned.fit(known.features, known.labels).predict_proba(new.features)[:, 1]
            seen = cross_val_predict(
                tuned.best_estimator_, known.features, known.labels, method="predict_proba"
            )
            for fp, fn in settings:
                stated = {"costs": {"fp": fp, "fn": fn}, "n_trials": 1, "random_state": seed}
                model = fitted_search(known, **stated).model(0)
                odds, missed = _odds(chance, new, fn)
                cuts = [_best_threshold(*on, fp, fn) for on in ((seen[:, 1], known), (chance, new))]
                decisions = np.array([model.predict(new.features), *(odds >= cut for cut in cuts)])
                paid = (decisions != new.labels) @ np.where(new.labels, missed, fp)
                excess.append(100 * (paid[0] / paid[1:] - 1))
        for at, (fp, fn) in enumerate(settings):
            print(
                f"| {table} | {fp} | {fn} | "
                f"{' | '.join(map(with_error, np.transpose(excess[at::2])))} |"
            )


def monotone() -> None:
    """Recall on the test rows with 23% declined, along each correction's path of penalties."""
    X, y = credit()
    print(
        "| groups | share of the gap closed | free | monotone | points, paired |\n"
        + "|---" * 5
        + "|"
    )
    for groups in ("SEX", "AGE=..25", "EDUCATION=1"):
        names = X.columns.drop(groups.partition("=")[0])
        signs = [
            (n in CREDIT_RULES["increasing"]) - (n in CREDIT_RULES["decreasing"]) for n in names
        ]
        base, shares, recalls = (
            lightgbm(monotone_constraints=signs, learning_rate=0.05),
            np.array([0.5, 0.9]),
            [],
        )
        for seed, rules in product(SEEDS, ({}, CREDIT_RULES)):
            settings = {"estimator": base, "sensitive": groups, "favourable": 0, **rules}
            search = FairSearch("impact_ratio", decision_rate=0.23, random_state=seed, **settings)
            trials = search.fit(X, y).trials_.query("not failed")
            path = trials[trials.lambda_dp * trials.val_dp_signed[0] >= 0]
            path = path.sort_values("lambda_dp", key=abs)
            # Signed, since the ratio turns round where the gap passes zero.
            closed = 1 - path.val_dp_signed / path.val_dp_signed[0]
            found = search.study_.trials.counts_on("test")[path.index, :3, 1].sum(axis=1)
            recall = 100 * found[:, 1] / found.sum(axis=1)
            recalls.append(np.interp(shares, closed.cummax(), recall, right=np.nan))
        for share, free, kept in zip(
            shares, np.transpose(recalls[::2]), np.transpose(recalls[1::2]), strict=True
        ):
            print(
                f"| {groups} | {share} | {free.mean():.1f} | {kept.mean():.1f} "
                f"| {with_error(kept - free)} |"
            )


if __name__ == "__main__":
    known = {one.__name__: one for one in (own_model, floors, costs, monotone)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=known, default=known)
    warnings.simplefilter("ignore")
    for name in parser.parse_args().only:
        print(f"\n{name}\n")
        known[name]()
