"""The commands and the Python in the docs, run as they are printed."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import fairopt
from fairopt.cli.app import app
from fairopt.config import StudyConfig
from fairopt.methods.registry import METHODS
from tests.people import people

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


@pytest.fixture
def loans_csv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = people(16_000, groups=("female", "male")).rename(columns={"group": "sex"})
    frame.to_csv("loans.csv", index=False)
    frame.drop(columns=["approved", "sex"]).head(30).to_csv("new.csv", index=False)


def run_commands(page, cli):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    assert len(lines) >= 4
    for line in lines:
        program, *words = shlex.split(line, comments=True)
        ran = cli(*words)
        assert (program, ran.status) == ("fairopt", 0), (line, ran.err)


def test_the_search_for_a_less_discriminatory_alternative(cli):
    names, (first, second) = {}, blocks("alternative.md", "python")
    exec(first, names)
    run_commands("alternative.md", cli)
    card, decided = fairopt.load_model("model").card, pd.read_csv("decided.csv")
    today = fairopt.audit(names["applicants"], decision="score", positive="0.3..", sensitive="sex")
    assert card["bounds"]["impact_ratio"] > today.gaps["sex"]["impact_ratio_high"]
    assert card["test_decision_rate"] == pytest.approx(today.gaps["sex"]["decision_rate"], abs=0.02)
    assert "Overall score" in set(decided.letter_1)
    exec(second, names)


@pytest.mark.usefixtures("loans_csv")
def test_from_a_csv_to_a_scored_file(cli):
    run_commands("own-data.md", cli)
    assert {"prediction", "score", "reason_3"} <= set(pd.read_csv("scored.csv"))


@pytest.mark.usefixtures("loans_csv")
def test_the_python_page():
    names = {}
    for block in blocks("python.md", "python"):
        exec(block, names)
    assert names["model"].card["confirmed"]


def test_the_sampler_s_example():
    names = {}
    exec(blocks("extending.md", "python")[-1], names)
    assert min(trial.values[1] for trial in names["study"].trials) < 0.02


def test_the_manual_builds_with_its_tour_and_every_public_name(tmp_path):
    build = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    subprocess.run(build, cwd=DOCS.parent, check=True)
    tour, api = ((tmp_path / page / "index.html").read_text() for page in ("tour", "api"))
    assert "Confirmed at 95% confidence" in tour
    assert "<svg" in tour
    assert [name for name in fairopt.__all__ if f'id="fairopt.{name}"' not in api] == [
        "__version__"
    ]


def test_every_setting_command_and_method_is_documented():
    text = "".join(path.read_text() for path in DOCS.glob("*.md"))
    keys = [key.removeprefix("network.") for key in StudyConfig().flat()]
    commands = [f"fairopt {c.name or c.callback.__name__}" for c in app.registered_commands]
    assert [name for name in (*keys, *METHODS) if f"`{name}`" not in text] == []
    assert [name for name in commands if name not in text] == []
