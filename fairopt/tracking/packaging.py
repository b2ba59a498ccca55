"""A served model as an MLflow model folder."""

import json
import shutil
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

import mlflow.pyfunc
from mlflow.entities import LoggedModel
from mlflow.models import Model

from fairopt.model.served import FairModel
from fairopt.version import __version__


class Packager:
    """Lets MLflow write its environment files once, which is slow, and swaps the model after."""

    def __init__(self, scratch: Path) -> None:
        self._scratch, self._folder = scratch, scratch / "packaged"
        self._description = Model(metadata={"confirmed": False})

    def __call__(self, model: FairModel, logged: LoggedModel) -> Path:
        """The folder to log, which the next call overwrites."""
        if self._folder.exists():
            shutil.rmtree(self._folder / "data" / "model")
            model.save(self._folder / "data" / "model")
        else:
            model.save(self._scratch / "model")
            # No signature: MLflow's would refuse rows that the model reads well, such as an
            # integer column with a missing value. The model checks its input itself.
            mlflow.pyfunc.save_model(
                str(self._folder),
                loader_module="fairopt.reporting.pyfunc",
                data_path=str(self._scratch / "model"),
                mlflow_model=self._description,
                pip_requirements=[_requirement()],
            )
        self._description.artifact_path = logged.artifact_location
        self._description.run_id = logged.source_run_id
        self._description.model_id = self._description.model_uuid = logged.model_id
        self._description.save(str(self._folder / "MLmodel"))
        return self._folder


@cache
def _requirement() -> str:
    """Point to where this copy was installed from, which pip records without credentials."""
    for installed in distributions(name="fairopt"):
        if origin := json.loads(installed.read_text("direct_url.json") or "{}"):
            if source := origin.get("vcs_info"):
                return f"fairopt @ {source['vcs']}+{origin['url']}@{source['commit_id']}"
            return f"fairopt @ {origin['url']}"
    return f"fairopt=={__version__}"
