import numpy as np
import pytest

from fairopt.methods.interface import Task
from fairopt.methods.resampling.smotenc import balance_groups
from tests.people import config_of, dataset_of, people, study_of

FRAME = people(3000, shares=(0.8, 0.2))


def balanced(frame):
    data = dataset_of(frame)
    task = Task(
        train=data.train,
        encoder=data.encoder,
        spec=data.spec,
        config=config_of(),
        objective="accuracy",
    )
    return data, *balance_groups(task)


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.drop(columns=["income", "debt"]),
        FRAME.drop(columns=["job", "district"]),
        FRAME.assign(debt=FRAME.debt.mask(FRAME.job == "chef")),
    ],
    ids=["mixed", "no number", "no category", "missing numbers"],
)
def test_groups_are_balanced_and_keep_their_labels_and_look(frame):
    data, rows, notices = balanced(frame)
    before, after = (r.cell_weights(data.spec.group_index)[:2] for r in (data.train, rows))
    assert after[1].sum() == pytest.approx(after[0].sum(), abs=2)
    assert after[1, 1] / after[1].sum() == pytest.approx(before[1, 1] / before[1].sum(), abs=0.01)
    np.testing.assert_array_equal(rows.codes[: len(data.train)], data.train.codes)
    real, made = data.train.codes[data.train.group_ids[:, 0] == 1], rows.codes[len(data.train) :]
    assert (np.abs(np.nanmean(made, 0) - np.nanmean(real, 0)) < 0.3 * np.nanstd(real, 0)).all()
    assert np.isnan(made).mean() == pytest.approx(np.isnan(real).mean(), abs=0.02)
    assert not (made[:, data.encoder.is_category] % 1).any()
    assert notices == []


def test_a_one_row_cell_is_skipped_with_a_notice():
    frame = FRAME.assign(approved=FRAME.approved.where(FRAME.group == "a", "no"), part="train")
    frame.loc[frame.index[frame.group == "b"][-1], "approved"] = "yes"
    frame.loc[:500, "part"], frame.loc[500:1000, "part"] = "test", "validation"
    study = study_of(frame, split="part", resample="smotenc", trials=2)
    assert "SMOTENC skips the one training row of 'b' with the positive label." in study.notices


def test_resampling_changes_the_models_but_no_measured_row():
    plain, resampled = (
        study_of(FRAME, trials=4, resample=step, cross_fit=False) for step in (None, "smotenc")
    )
    assert plain.trials.records() != resampled.trials.records()
    np.testing.assert_allclose(
        plain.trials.counts.sum(axis=-1), resampled.trials.counts.sum(axis=-1)
    )
