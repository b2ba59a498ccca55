"""What is said of a model is true, and reads the same in the terminal, card, report and MLflow."""

import html
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import mlflow
import numpy as np
import pytest
from mlflow.pyfunc import scoring_server

from fairopt import FairSearch, load_model
from fairopt.model.card import confirmation_text
from fairopt.reports.report import report_page
from fairopt.selection.models import models_of
from fairopt.storage.home import Home
from fairopt.tracking.connection import database_uri
from tests.lending import FEATURES, borrowers
from tests.people import people
from tests.views import runs_of

FRAME = borrowers(12_000).assign(
    old=lambda f: (f.points > 330).astype(int),
    part=lambda f: np.where(f.index % 3, "train", "test"),
)
TEST = FRAME[FRAME.part == "test"]
NUMBER = r"([-+]?[\d.,]+\d)"
STUDIES = {
    "favourable, two groups, a gap": ({"sensitive": "race=White"}, {"max_gap": {"dp": 0.06}}),
    "adverse, three groups, a ratio": (
        {"sensitive": "race", "favourable": 0, "gaps": "impact_ratio", "incumbent": "old"},
        {"min_ratio": 0.7, "reference": "race=White"},
    ),
    "a floor and costs": (
        {"sensitive": "race", "floor": {"tpr": 0.7}, "costs": {"fp": 1, "fn": 2}},
        {"floor": {"tpr": 0.6}},
    ),
    "a ceiling on your own score": (
        {"sensitive": "sex", "favourable": 0, "ceiling": {"fpr": 0.07}, "base_score": "points"},
        {"ceiling": {"fpr": 0.07}},
    ),
}


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", markup)).split())


def opening_of(page):
    return text_of(re.search(r'<section data-trial="\d+">(.*?)</section>', page, re.DOTALL)[1])


def numbers(sentence):
    found = re.findall(NUMBER, re.sub(r"'[^']*'|95%", "", sentence))
    return [float(one.replace(",", "")) for one in found]


def members(attribute, group):
    column = TEST[attribute]
    return column != group[4:] if group.startswith("not ") else column == group


def assert_true(sentence, card, after, before, favourable):
    """Each sentence is worked out again from the rows. One of an unknown form fails."""
    truth, said = TEST["default"].to_numpy(), numbers(sentence)
    if found := re.match(
        r"(\w+) '(.*)' (gains|does worse).*the (favourable|right) decision (more|less)", sentence
    ):
        wanted, rows = (
            favourable if found[4] == "favourable" else truth,
            members(found[1], found[2]),
        )
        change = 100 * ((after == wanted)[rows].mean() - (before == wanted)[rows].mean())
        assert said[0] == pytest.approx(change, abs=0.051)
        assert (change > 0) == (found[3] == "gains") == (found[5] == "more")
        assert said[1] * said[2] >= 0
    elif found := re.match(r"(\w+) '(.*)' is the most clearly behind.* as '(.*)' ", sentence):
        own, other = (
            (after == favourable)[members(found[1], g)].mean() for g in found.groups()[1:]
        )
        assert said[0] == pytest.approx(own / other, abs=0.0051)
        assert said[2] <= 1
    elif sentence.startswith("On the test rows its"):
        is_cost = "cost" in sentence
        costs = np.where(truth, 2, 1)
        now, then = (
            np.mean((d != truth) * costs if is_cost else d == truth) for d in (after, before)
        )
        assert said[:2] == pytest.approx([now, then], abs=0.00051)
        assert said[2] == pytest.approx((now - then) * (1 if is_cost else 100), abs=0.051)
        if "noise" in sentence:
            assert said[3] <= 0 <= said[4]
        else:
            assert said[3] * said[4] >= 0
            assert ("is better" in sentence) == ((now < then) == is_cost)
    elif sentence.startswith(("On the same rows", "On the test rows:")):
        rates = [after.mean(), before.mean()][: 1 + ("same" in sentence)]
        assert said[-len(rates) :] == pytest.approx(rates, abs=0.00051)
    elif sentence.startswith("No group clearly"):
        sign = 1 if "gains" in sentence else -1
        for attribute, group in {(a, g) for a in card["attributes"] if a in TEST for g in TEST[a]}:
            steps = ((after == favourable) * 1 - (before == favourable))[members(attribute, group)]
            assert sign * steps.mean() < 2.5 * steps.std() / len(steps) ** 0.5 + 3 / len(steps)
    else:
        assert re.match("This model levels down|The study asked|The reference gets", sentence), (
            sentence
        )


@pytest.mark.parametrize("name", STUDIES)
def test_every_sentence_about_a_model_is_true(name):
    settings, limits = STUDIES[name]
    more = [settings[key] for key in ("incumbent", "base_score") if key in settings]
    rows = FRAME[[*FEATURES, *more, settings["sensitive"].partition("=")[0], "default", "part"]]
    search = FairSearch(**{"favourable": 1} | settings, n_trials=24).fit(
        rows, "default", split="part"
    )
    chosen, study = search.select(**limits), search.study_
    before = TEST.old.to_numpy() if "incumbent" in settings else search.model(0).predict(TEST)
    for model in [chosen, *models_of(study, [0, 5, 11, 17, 23])]:
        card, after = model.card, model.predict(TEST)
        for sentence in [*card["summary"], *card["warnings"]]:
            assert_true(sentence, card, after, before, settings.get("favourable", 1))
            assert sentence in model.card_text()
        assert card["confirmed"] == (card["trial"] == chosen.card["trial"])
    opening = opening_of(report_page(study))
    assert opening.startswith(f"The chosen model is trial {chosen.card['trial']} (mlp).")
    for sentence in [
        confirmation_text(chosen.card),
        *chosen.card["summary"],
        *chosen.card["warnings"],
    ]:
        assert sentence in opening
    other = opening_of(report_page(study, 0 if chosen.card["trial"] else 1))
    assert f"The chosen model is another, trial {chosen.card['trial']}" in other
    assert "Unconfirmed" in other
    if name.startswith("favourable"):
        assert ("race, each value", "Black") in study.spec.group_index.names


def assert_one_record(home, folder):
    card, client = load_model(folder).card, mlflow.MlflowClient(database_uri(home))
    parent, children = runs_of(client, "loans")
    run = children[card["trial"]]
    logged = client.get_logged_model(run.data.tags["model_uri"].rpartition("/")[2])
    files = Path(mlflow.artifacts.download_artifacts(logged.artifact_location))
    report = Path(client.download_artifacts(parent.info.run_id, "report.html")).read_text()
    notes = [
        parent.data.tags,
        run.data.tags,
        logged.tags,
        client.get_experiment(parent.info.experiment_id).tags,
    ]
    texts = [html.unescape(tags["mlflow.note.content"]) for tags in notes]
    for text in (*texts, opening_of(report), (files / "model-card.txt").read_text()):
        for sentence in (confirmation_text(card), *card["summary"], *card["warnings"]):
            assert sentence in text
    assert (run.data.tags["confirmed"], logged.tags["confirmed"]) == ("true", "true")
    assert [n for n, one in children.items() if "chosen" in one.info.run_name] == [card["trial"]]
    assert 0.5 < parent.data.metrics["front_area"] < 1.2
    return client, logged


def test_the_record_is_one_after_select_sync_and_a_rebuild(cli, loans, tmp_path):
    shutil.copytree(loans.path, "mlruns")
    home, select = Home(), ["select", "loans", "--max-gap"]
    assert cli(*select, "dp=0.001", "--out", "none").status == 3
    assert cli(*select, "dp=0.15", "--out", "loose", "--register", "it's ours").status == 0
    ran = cli(*select, "dp=0.08", "--out", "model", "--register", "it's ours")
    card = load_model("model").card
    assert confirmation_text(card) in ran.out
    assert "had answered 3 different requests" in ran.out
    client, logged = assert_one_record(home, "model")
    for number, folder in ((1, "loose"), (2, "model")):
        version = client.get_model_version("it's ours", number)
        assert version.tags["confirmed"] == "true"
        assert confirmation_text(load_model(folder).card) in html.unescape(version.description)
    experiment = logged.experiment_id
    client.delete_logged_model(logged.model_id)
    client.rename_experiment(experiment, "renamed")
    assert cli("sync").status == 0
    assert client.get_experiment_by_name("loans") is None
    client.rename_experiment(experiment, "loans")
    assert assert_one_record(home, "model")[1].model_id != logged.model_id
    client.set_experiment_tag(experiment, "mlflow.note.content", "My own notes")
    again = cli("select", "loans", "--trial", card["trial"], "--out", "again", "--json").json
    assert (again["bounds"], cli(*select, "dp=0.002", "--out", "none").status) == (
        card["bounds"],
        3,
    )
    assert client.get_experiment(experiment).tags["mlflow.note.content"] == "My own notes"
    assert (
        "have answered 4 different" in runs_of(client, "loans")[0].data.tags["mlflow.note.content"]
    )
    shutil.copytree("mlruns/studies", "rebuilt/studies")
    assert cli("sync", "--home", "rebuilt").status == 0
    assert_one_record(Home("rebuilt"), "model")


def test_a_saved_folder_is_an_mlflow_model_that_needs_no_fairopt_or_torch(loans, tmp_path):
    model, rows = models_of(loans.open("loans"), [3])[0], people(20, seed=4)
    model.save(tmp_path / "model")
    rows.to_csv(tmp_path / "rows.csv", index=False)
    script = """
import os, sys
from importlib.abc import MetaPathFinder
import mlflow.pyfunc, pandas
class Absent(MetaPathFinder):
    def find_spec(self, name, *_):
        assert name not in ("torch", "optuna", "shap", "typer", "chardet", "moocore"), name
sys.meta_path.insert(0, Absent())
sys.path[:] = [one for one in sys.path if not os.path.isdir(os.path.join(one, 'fairopt'))]
model = mlflow.pyfunc.load_model("model")
assert "fairopt.zip" in sys.modules["fairopt"].__file__
print(model.metadata.get_input_schema().input_names())
print(model.predict(pandas.read_csv("rows.csv")).score.tolist())
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    names, scores = done.stdout.splitlines()
    assert names == str(model.columns)
    assert json.loads(scores) == pytest.approx(model.decide(rows).score.tolist())
    assert not re.search("torch|fairopt", (tmp_path / "model/requirements.txt").read_text())


def test_one_row_with_a_null_is_served_as_a_single_object(loans, tmp_path):
    model, row = (
        models_of(loans.open("loans"), [3])[0],
        people(1).iloc[0].to_dict() | {"debt": None},
    )
    model.save(tmp_path / "model")
    served = mlflow.pyfunc.load_model(tmp_path / "model")
    schema, body = served.metadata.get_input_schema(), json.dumps({"inputs": row})
    answer = scoring_server.invocations(body, "application/json", served, schema)
    assert json.loads(answer.response)["predictions"][0]["score"] == model.decide([row]).score[0]
