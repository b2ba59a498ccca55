import mlflow

from fairopt import FairSearch
from fairopt.storage.home import Home
from fairopt.tracking.connection import database_uri
from tests.people import FLAGS, people


def test_repeats_are_one_experiment_with_a_mean_front(cli, tmp_path):
    people(2000).to_csv("t.csv", index=False)
    for repeats in (2, 3):  # More can be added.
        assert cli("run", "t.csv", *FLAGS, "--trials", 6, "--repeats", repeats).status == 0
    assert Home().names() == ["t", "t.seed-1", "t.seed-2"]
    client = mlflow.MlflowClient(database_uri(Home()))
    (experiment,) = [one for one in client.search_experiments() if one.name != "Default"]
    assert len(client.search_runs([experiment.experiment_id])) == 3 * 7
    (front,) = cli("compare", "t", "--json").json["fronts"]
    assert front["seeds"] == 3
    assert all(point["low"] < point["mean"] < point["high"] for point in front["mean_front"])
    assert "mean of 3 seeds" in (tmp_path / "compare.html").read_text()
    search = FairSearch(n_trials=6, repeats=3, sensitive="group").fit("t.csv", "approved")
    stored = [record["val_dp"] for record in cli("front", "t.seed-2", "--json").json]
    assert search.repeats_.query("seed == 2").val_dp.tolist() == stored
    assert cli("delete", "t", "--yes").status == 0
    assert Home().names() == []
