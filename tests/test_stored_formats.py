"""What each released format version stored must open, whole, for ever.

Each folder of tests/formats was written by `python -m tests.write_format` when its version was
new. Never rewrite one.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fairopt import load_model
from fairopt.model.served import MODEL_FORMAT
from fairopt.selection.models import models_of
from fairopt.storage.home import Home
from fairopt.storage.metadata import STUDY_FORMAT
from tests.people import FLAGS, coded_people

FORMATS = Path(__file__).with_name("formats")
RELEASED = sorted(FORMATS.glob("study-*"))
MOVED = FORMATS / "moved-thresholds"


def test_the_current_formats_have_a_fixture():
    assert FORMATS / f"study-{STUDY_FORMAT}-model-{MODEL_FORMAT}" in RELEASED


@pytest.mark.parametrize("folder", RELEASED, ids=lambda folder: folder.name)
def test_stored_models_give_their_expected_predictions(folder):
    rows, expected = (
        pd.read_csv(folder / "rows.csv"),
        json.loads((folder / "expected.json").read_text()),
    )
    study = Home(folder).open("small")
    models = {str(m.card["trial"]): m for m in models_of(study, range(len(study.trials)))}
    for name, model in (models | {"saved": load_model(folder / "model")}).items():
        scored = model.decide(rows)
        assert scored.prediction.tolist() == expected["predictions"][name]
        # A study of format 1 stores no scores: they are calibrated when a model is taken from it.
        if name == "saved" or study.metadata.format > 1:
            np.testing.assert_allclose(scored.score, expected["scores"][name], atol=1e-3)


@pytest.mark.parametrize("folder", RELEASED, ids=lambda folder: folder.name)
def test_a_stored_study_lists_selects_and_reports(cli, tmp_path, folder):
    shutil.copytree(folder / "studies", tmp_path / "mlruns/studies")
    expected = json.loads((folder / "expected.json").read_text())["records"]
    for now, then in zip(cli("front", "small", "--all", "--json").json, expected, strict=True):
        assert {key: now[key] for key in then} == pytest.approx(then)
    assert cli("select", "small", "--max-gap", "dp=0.6", "--out", "m").status == 0
    assert cli("report", "small").status == 0


def test_a_study_with_moved_thresholds_opens_and_continues_on_its_own_split(cli, tmp_path):
    """Written by fairopt 0.1 from `coded_people()`, with 12 trials of which the last 4 moved."""
    shutil.copytree(MOVED / "studies", tmp_path / "mlruns/studies")
    expected = json.loads((MOVED / "expected.json").read_text())
    before = Home().open("moved")
    assert before.trials.shifted.sum() == 4
    frame = coded_people()
    for model, decisions in zip(models_of(before, range(12)), expected, strict=True):
        assert "".join(word[0] for word in model.predict(frame.head(200))) == decisions
    frame.to_csv("moved.csv", index=False)
    ran = cli("run", "moved.csv", *FLAGS, "--categorical", "code", "--trials", 20)
    assert ran.status == 0, ran.err
    after = Home().open("moved")
    assert (len(after.trials), after.metadata.sizes) == (20, before.metadata.sizes)
    np.testing.assert_array_equal(after.trials.counts[:12], before.trials.counts)
    newest = models_of(after, [19])[0].predict(frame) == frame.approved
    assert newest.mean() == pytest.approx(after.records([19])[0]["val_accuracy"], abs=0.04)
    assert cli("report", "moved").status == cli("sync").status == 0
