import io
import subprocess
import sys
import tomllib
from importlib.util import find_spec

import pandas as pd
import pytest

from fairopt import load_model
from tests.people import FLAGS, people


def test_from_a_study_to_a_scored_file(cli, loans):
    home = ["--home", loans.path]
    assert cli("list", "--json", *home).json[0]["trials"] == 48
    front = cli("front", "loans", "--json", *home).json
    assert {"trial", "method", "lambda_dp", "lambda_eo", "val_dp", "test_eo"} <= set(front[0])
    as_csv = pd.read_csv(io.StringIO(cli("front", "loans", "--csv", "--all", *home).out))
    assert as_csv[as_csv.on_front].trial.tolist() == sorted(record["trial"] for record in front)
    chosen = cli(
        "select", "loans", "--trial", front[0]["trial"], "--out", "m", "--json", *home
    ).json
    assert (chosen["val_dp"], chosen["confirmed"]) == (front[0]["val_dp"], False)
    new = people(500, seed=5)
    new.to_csv("new.csv", index=False)
    assert cli("predict", "m", "new.csv", "--out", "scored.csv").status == 0
    scored = pd.read_csv("scored.csv")
    pd.testing.assert_frame_equal(scored.iloc[:, :-2], pd.read_csv("new.csv"))
    assert (scored.prediction == scored.approved).mean() > 0.72
    assert ((scored.score > load_model("m").threshold) == (scored.prediction == "yes")).all()


def test_run_prints_the_front_and_the_next_commands(cli, tmp_path):
    people().to_csv("people.csv", index=False)
    (tmp_path / "mine.toml").write_text(
        'data = "people.csv"\ntarget = "approved"\nsensitive = "group"\ntrials = 99\n'
    )
    ran = cli("run", "mine.toml", "--trials", 8)
    assert ran.status == 0
    assert "of 8 trials are on the front" in ran.out
    assert "fairopt select mine" in ran.out
    assert "Unpenalised model on the validation rows: dp" in ran.err
    assert "from its 8 stored trials" in cli("run", "mine.toml", "--trials", 12).err
    assert len(cli("front", "mine", "--all", "--json").json) == 12
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine.toml", "mlruns", "people.csv"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", "adlut"], "Did you mean 'adult'?"),
        (["run", "poeple.csv"], "Did you mean 'people.csv'?"),
        (["run", "adult", "--gap", "dpp"], "Unknown gap 'dpp'. Did you mean 'dp'?"),
        (["run", "adult", "--method", "mpl"], "Did you mean 'mlp'?"),
        (["run", "adult", "--trails", "3"], "--trials"),
        (["run", "adult", "--trials", "0"], "'trials' can't be 0"),
        (["run", "adult", "--trials", "many"], "--trials"),
        (["run", "adult", "--name", "../x"], "'../x' is not allowed"),
        (["run", "adult", "--sensitive", "race=Whte"], "Did you mean 'White'?"),
        (["run", "people.csv", *FLAGS[2:], "--target", "aproved"], "Did you mean 'approved'?"),
        (["run", "people.csv", *FLAGS[:4]], "--sensitive"),
        (["run", "key.toml"], "Unknown setting 'trails'. Did you mean 'trials'?"),
        (["run", "nested.toml"], "Did you mean 'network.epochs'?"),
        (["run", "broken.toml"], "line 1"),
        (["frnot"], "front"),
        (["front", "nothing"], "There is no study"),
        (["predict", ".", "people.csv", "--out", "x.csv"], "not a model folder"),
        (["predict", ".", "people.csv", "--out", "people.csv"], "is the input file"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(cli, tmp_path, words, message):
    people(200).to_csv("people.csv", index=False)
    (tmp_path / "key.toml").write_text("trails = 3")
    (tmp_path / "nested.toml").write_text("[network]\nepoch = 3")
    (tmp_path / "broken.toml").write_text("data = adult")
    ran = cli(*words)
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert message in ran.err


def test_init_writes_a_study_file_that_keeps_odd_names_as_text(cli, tmp_path):
    people(200).rename(columns={"approved": 'a "b" \\ #c'}).to_csv("people.csv", index=False)
    assert "Set target and sensitive" in cli("init", "people.csv", "--out", "bare.toml").out
    assert "--target" in cli("run", "bare.toml").err
    assert cli("init", "people.csv", "--target", 'a "b" \\ #c', "--sensitive", "group").status == 0
    settings = tomllib.loads((tmp_path / "people.toml").read_text())
    assert (settings["target"], settings["sensitive"]) == ('a "b" \\ #c', ["group"])
    assert cli("init", "people.csv").status == 2


@pytest.mark.parametrize("words", [["--help"], ["list"], ["front", "loans"]])
def test_light_commands_import_no_heavy_library(loans, words):
    program = (
        f"import sys; from fairopt.cli.app import invoke; assert invoke({words!r}) == 0;"
        "assert not {'torch', 'mlflow', 'pandas', 'optuna'} & set(sys.modules)"
    )
    subprocess.run(
        [sys.executable, "-c", program], env={"FAIROPT_HOME": str(loans.path)}, check=True
    )


@pytest.mark.skipif(not find_spec("triton"), reason="This torch came without triton.")
def test_a_command_exits_without_a_library_s_report_of_leaks():
    program = "import triton; from fairopt.cli.app import main; main()"
    done = subprocess.run([sys.executable, "-c", program, "--help"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
