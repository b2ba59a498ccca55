"""Users' own methods, modules, rates and callbacks."""

import ast
import inspect
import pickle
import runpy
from importlib.metadata import EntryPoint
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import pytorch_lightning as pl
import torch
from scipy import sparse
from sklearn import metrics
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from torch import nn

import fairopt
from fairopt import FairSearch, InputError
from fairopt.cli.run import run
from fairopt.config import StudyConfig, declared
from fairopt.methods import registry
from tests.people import FLAGS, people, with_split

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))
FRAME = with_split(people(4000))


def fitted(frame=FRAME, gaps="dp", **keywords):
    search = FairSearch(gaps, **{"sensitive": "group", "split": "part", "n_trials": 4} | keywords)
    return search.fit(frame, "approved")


def assert_saving_changes_nothing(model, rows, folder):
    model.save(folder / "model")
    pd.testing.assert_frame_equal(
        fairopt.load_model(folder / "model").decide(rows), model.decide(rows)
    )


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_is_short_and_public_and_narrows_its_gap(path, tmp_path):
    source = path.read_text()
    used = {
        node.attr
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "fairopt"
    }
    assert source.count("\n") < 60
    assert used <= set(fairopt.__all__)
    assert "from fairopt" not in source
    adult = fairopt.load_dataset("adult").head(8000)
    search = runpy.run_path(path)["search"](adult)
    gaps = search.trials_[f"val_{search.study_.config.gaps[0]}"]
    assert gaps[search.front_.trial].min() < gaps[0] / 2
    assert search.trials_.test_accuracy[0] > 0.82
    assert all(callback.steps > 1000 for callback in search.callbacks or [])
    assert_saving_changes_nothing(search.model_, adult.head(50), tmp_path)


class Linear(fairopt.Method):
    def space(self):
        return [fairopt.Axis("shrink", 0.0, (0, 1)), fairopt.Choice("c", [1.0, 0.01])]

    def fit_one(self, parameters):
        return LogisticRegression(C=parameters["c"]).fit(self.task.X, self.task.y)


class Neighbours(Linear):
    def fit_one(self, parameters):
        return KNeighborsClassifier(25).fit(self.task.X, self.task.y)


class Residual(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.inner, self.last = nn.Linear(features, features), nn.Linear(features, 1)

    def forward(self, x):
        return self.last(x + self.inner(x).relu())


class Functional(Residual):
    def forward(self, x):
        return self.last(torch.relu(self.inner(x)))[:, 0]


LAZY = nn.Sequential(nn.LazyLinear(8), nn.BatchNorm1d(8), nn.Tanh(), nn.Linear(8, 2))


@pytest.mark.parametrize(
    ("method", "can_be_saved"),
    [(Linear, True), (Functional, True), (LAZY, True), (Neighbours, False), (Residual, False)],
)
def test_what_needs_a_pickle_works_in_memory_and_is_never_stored(method, can_be_saved, tmp_path):
    search, rows = (
        clone(FairSearch(method=method)).set_params(n_trials=2),
        FRAME[FRAME.part == "test"],
    )
    search.fit(FRAME, "approved", sensitive_features="group", split="part")
    model = search.model(0)
    assert (model.predict(rows) == rows.approved).mean() == pytest.approx(
        model.card["test_accuracy"]
    )
    assert model.card["test_accuracy"] > 0.75
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(search)).predict(rows), search.predict(rows)
    )
    if can_be_saved:
        assert_saving_changes_nothing(model, rows, tmp_path)
        return
    with pytest.raises(InputError, match="without a pickle"):
        model.save(tmp_path / "model")
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(InputError, match="without a pickle"):
        fitted(method=method, home=tmp_path, n_trials=1)


def test_a_method_is_found_by_its_entry_point(cli, monkeypatch):
    point = EntryPoint("linear", f"{__name__}:Linear", registry.ENTRY_POINTS)
    monkeypatch.setattr(registry, "entry_points", lambda group: [point] * (group == point.group))
    people(600).to_csv("t.csv", index=False)
    assert cli("run", "t.csv", *FLAGS, "--method", "linear", "--trials", 2).status == 0
    monkeypatch.setattr(registry, "entry_points", lambda group: [])
    assert cli("select", "t", "--trial", 1, "--out", "m", "--json").json["method"] == "linear"


def test_predictive_values_are_measured_and_confirmed():
    search, rows = fitted(), FRAME[FRAME.part == "test"]
    model = search.select(max_gap={"ppv": 0.25, "npv": 0.25})
    decided = rows.assign(d=model.predict(rows)).groupby("group")
    for name, label in (("ppv", "yes"), ("npv", "no")):
        values = [metrics.precision_score(g.approved, g.d, pos_label=label) for _, g in decided]
        figures = [model.card[f"test_{name}{end}"] for end in ("", "_lowest", "_highest")]
        assert figures == pytest.approx([np.ptp(values), min(values), max(values)])
        assert figures[0] < model.card["bounds"][name] <= 0.25
    with pytest.raises(fairopt.NoModelFound, match="ppv"):
        search.select(max_gap={"ppv": 0.01})


@pytest.mark.parametrize("groups", ["ab", "abc"])
@pytest.mark.parametrize("gap", ["ppv", fairopt.Rate("missed", "fn")], ids=["ppv", "missed"])
def test_any_rate_s_gap_can_be_searched(groups, gap):
    frame = people(12_000, groups=groups, gap=1.5)
    search = fitted(frame, gap, split=None, n_trials=24)
    gaps = search.trials_[f"val_{getattr(gap, 'name', gap)}"]
    assert gaps[search.front_.trial].min() < 0.6 * gaps[0]


def test_a_rate_from_a_flag_is_stored_with_its_study(cli):
    people(3000).to_csv("t.csv", index=False)
    words = ["--rates", "fdr=fp/fp+tp", "--gap", "tpr", "--trials", 4]
    assert "test_tpr gap" in cli("run", "t.csv", *FLAGS, *words).out
    card = cli("select", "t", "--max-gap", "fdr=0.5", "--out", "m", "--json").json
    assert card["test_fdr"] == pytest.approx(card["test_ppv"])
    assert "Gap in fdr rate" in Path("m/model-card.txt").read_text()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"method": "lfr", "network": {"hidden": [4]}}, "ignore the setting 'network.hidden'"),
        ({"method": "covariance-svm", "network": {"epochs": 2}}, "'network.epochs'"),
        ({"method": "vfae", "network": {"penalty_on": "probability"}}, "'network.penalty_on'"),
        ({"method": Linear, "callbacks": [pl.Callback()]}, "'callbacks'"),
        ({"penalise": True}, "'penalise'"),
        ({"test_share": 0.3}, "test_share= would be ignored, since split="),
        ({"split": None, "cross_fit": True, "validation_share": 0.3}, "would be ignored"),
        ({"sheet": "one"}, "would be ignored"),
        ({"callbacks": [pl.callbacks.ModelCheckpoint()]}, "is a pickle"),
        ({"method": LogisticRegression()}, "A method is a name"),
        ({"rates": [fairopt.Rate("tpr", "tp")]}, "is taken"),
        ({"sampler": "GuessSampler"}, "Unknown sampler"),
    ],
)
def test_a_setting_that_would_be_ignored_or_cannot_work_is_an_error(keywords, message):
    with pytest.raises(InputError, match=message):
        fitted(**keywords)


def test_every_setting_is_a_flag_and_a_keyword():
    keys = set(StudyConfig.model_fields) - {"data"}
    assert keys - {"network"} <= set(inspect.signature(run).parameters)
    assert {declared(key)["keyword"] or key for key in keys} <= set(FairSearch().get_params())
    with pytest.raises(TypeError, match="n_trails"):
        FairSearch(n_trails=3)


def test_flags_a_file_and_keywords_give_one_study(cli):
    people(1000).to_csv("t.csv", index=False)
    words = ["--ranges", "lambda_dp=-1..1", "--first-trials", "lambda_dp=0.3", "--no-cross-fit"]
    assert cli("run", "t.csv", *FLAGS, *words, "--test-share", 0.3, "--trials", 4).status == 0
    settings = {"ranges": {"lambda_dp": (-1, 1)}, "first_trials": [{"lambda_dp": 0.3}]}
    search = FairSearch(target="approved", sensitive="group", cross_fit=False, **settings)
    search.set_params(test_share=0.3, n_trials=4).fit("t.csv")
    assert search.study_.records() == cli("front", "t", "--all", "--json").json


def test_sparse_rows_give_what_dense_ones_do():
    dense = pd.get_dummies(FRAME.iloc[:, :4], dtype=float).to_numpy()
    scores = [
        FairSearch(n_trials=2)
        .fit(X, FRAME.approved, sensitive_features=FRAME.group)
        .predict_proba(X)
        for X in (dense, sparse.csr_array(dense))
    ]
    np.testing.assert_array_equal(*scores)


def test_the_front_is_drawn_on_given_axes_against_any_gap():
    from matplotlib.figure import Figure

    figure, search = Figure(), fitted()
    axes = figure.add_subplot()
    assert search.plot_front("fpr", ax=axes) is figure
    assert figure.axes == [axes]
    assert set(axes.lines[0].get_xdata()) <= set(search.front_.val_fpr)
