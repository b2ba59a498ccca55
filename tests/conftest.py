import gc
import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import Phase, settings

from fairopt.cli.app import invoke
from fairopt.storage.home import Home
from fairopt.tracking.connection import PRIVATE_ENVIRONMENT
from tests.people import FLAGS, people

# Shrinking a failure that trains or reads files would take minutes.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    phases=[Phase.explicit, Phase.generate],
)
settings.load_profile("seeded")
gc.set_threshold(200_000, 20, 100)  # As the command does.
os.environ.update(PRIVATE_ENVIRONMENT)
for name in ("FAIROPT_HOME", "MLFLOW_TRACKING_URI"):
    os.environ.pop(name, None)


def pytest_collection_modifyitems(items):
    """The slowest files first, so that neither process is left alone with one at the end."""
    slow = (
        "thesis",
        "survival",
        "invariants",
        "estimator",
        "scale_out",
        "guide",
        "own_model",
        "cases",
    )
    items.sort(key=lambda item: item.path.stem.removeprefix("test_") not in slow)


@pytest.fixture(scope="session", autouse=True)
def _copied_stores(tmp_path_factory):
    """Creating an MLflow store takes seconds, so each process copies the first that it creates."""
    from fairopt.tracking import embedded

    create, first = embedded._create, tmp_path_factory.mktemp("store") / "mlflow.db"

    def copy(path, artifacts):
        if not first.exists():
            create(first, "file:///nowhere/artifacts")
        shutil.copyfile(first, path)

    embedded._create, embedded.create_anew = copy, create


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        capsys.readouterr()
        status = invoke([str(word) for word in words])
        return Ran(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def loans(tmp_path_factory):
    """A home with the finished two-gap study `loans`, beside its file. Don't change either."""
    folder = tmp_path_factory.mktemp("loans")
    people(8000).to_csv(folder / "loans.csv", index=False)
    options = ["--gap", "dp", "--gap", "eo", "--trials", "48", "--home", str(folder / "home")]
    assert invoke(["run", str(folder / "loans.csv"), *FLAGS, *options]) == 0
    return Home(folder / "home")


@pytest.fixture
def real_data():
    if "FAIROPT_DATA" not in os.environ:
        pytest.skip("FAIROPT_DATA does not name a folder with the data sets that can't be bundled.")
    return Path(os.environ["FAIROPT_DATA"])
