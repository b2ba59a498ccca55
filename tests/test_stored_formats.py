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
from fairopt.store.home import Home
from fairopt.store.serving import models_of
from fairopt.store.study import STUDY_FORMAT

FORMATS = Path(__file__).with_name("formats")
RELEASED = sorted(FORMATS.iterdir())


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
        if name == "saved" or study.about["format"] > 1:
            np.testing.assert_allclose(scored.score, expected["scores"][name], atol=1e-3)


@pytest.mark.parametrize("folder", RELEASED, ids=lambda folder: folder.name)
def test_a_stored_study_lists_selects_and_reports(cli, tmp_path, folder):
    shutil.copytree(folder / "studies", tmp_path / "mlruns/studies")
    expected = json.loads((folder / "expected.json").read_text())["records"]
    for now, then in zip(cli("front", "small", "--all", "--json").json, expected, strict=True):
        assert {key: now[key] for key in then} == pytest.approx(then)
    assert cli("select", "small", "--max-gap", "dp=0.6", "--out", "m").status == 0
    assert cli("report", "small").status == 0
