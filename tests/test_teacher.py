import numpy as np
import pandas as pd
import pytest

from fairopt.search.runner import Runner
from fairopt.selection.models import models_of
from tests.people import config_of, dataset_of, people, study_of


@pytest.mark.parametrize("names", ["ab", "abc"])
def test_a_numeric_code_that_tells_the_group_is_found(names):
    frame = people(groups=names)
    turn = np.random.default_rng(1).integers(6, size=len(frame))
    frame["course"] = 100 + len(names) * turn + frame.group.map(names.index)
    dataset = dataset_of(frame, numeric=["course"], keep=["course"])
    position = [column.name for column in dataset.encoder.columns].index("course")
    assert dataset.encoder.knots[position] == sorted(set(frame.course))
    soft_targets = Runner(dataset, config_of(), "mlp").method.teacher.soft_targets
    rows, each = dataset.train, np.arange(len(dataset.train))
    joint = soft_targets.membership[soft_targets.folds, each].reshape(len(rows), -1, 2)
    np.testing.assert_allclose(joint.sum(axis=(1, 2)), 1, atol=1e-5)
    assert joint.sum(axis=2)[each, rows.group_ids[:, 0]].mean() > 0.9


def test_the_number_of_cores_changes_no_result_and_prints_nothing(monkeypatch, capfd):
    found = []
    for count in ("1", "2"):
        monkeypatch.setenv("OMP_NUM_THREADS", count)
        study = study_of(people(12_000), trials=4)
        found.append(
            (study.trials.records(), models_of(study, [3])[0].decide(people(20_000)).score.tolist())
        )
    assert found[0] == found[1]
    assert capfd.readouterr() == ("", "")


def test_numbered_codes_that_were_never_seen_borrow_from_their_neighbours():
    random = np.random.default_rng(0)
    frame = people(3000).assign(job=random.integers(400, size=3000) * 10)
    frame["approved"] = np.where(random.random(3000) < frame.job / 4000, "yes", "no")
    (model,) = models_of(study_of(frame, categorical=["job"], trials=1), [0])
    low, high = model.decide(frame.head(2).assign(job=[305, 3705], debt=0, income=40_000)).score
    assert low < 0.2
    assert high > 0.8


def test_validation_gaps_are_not_flattered_by_groups_that_the_correction_learned_by_heart():
    """With many rare categories, a network can tell its own rows' groups and nobody else's."""

    def table(rows, seed):
        noise = np.random.default_rng(seed).integers(200, size=(3, rows)).astype(str)
        return people(rows, seed).assign(**{f"c{i}": np.char.add("v", noise[i]) for i in range(3)})

    flattery = []
    for seed in range(3):
        frame = pd.concat([table(2000, seed), table(20_000, seed + 10)], ignore_index=True)
        frame["part"] = np.where(frame.index < 2000, "train", "test")
        trials = study_of(frame, split="part", seed=seed).trials
        excess = trials.measures["test"]["dp_signed"] - trials.measures["val"]["dp_signed"]
        flattery.append(excess[trials.landmarks()["fairest"]] - excess[0])
    # The served model averages the folds' teachers, so here it closes a little more than they do.
    assert -0.06 < np.mean(flattery) < 0.01
