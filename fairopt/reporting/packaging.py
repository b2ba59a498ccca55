"""A served model as an MLflow model folder."""

import json
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

import mlflow.pyfunc
from mlflow.entities import LoggedModel
from mlflow.models import Model

from fairopt.model.served import FairModel
from fairopt.version import __version__


def package_model(model: FairModel, logged: LoggedModel, scratch: Path) -> Path:
    model.save(scratch / "model")
    description = Model(
        artifact_path=logged.artifact_location,
        run_id=logged.source_run_id,
        model_id=logged.model_id,
        model_uuid=logged.model_id,
        metadata={"columns": model.columns, "confirmed": False},
    )
    # No signature: MLflow's would refuse rows that the model reads well, such as an integer
    # column with a missing value. The model checks its input itself.
    mlflow.pyfunc.save_model(
        str(scratch / "packaged"),
        loader_module="fairopt.reporting.pyfunc",
        data_path=str(scratch / "model"),
        mlflow_model=description,
        pip_requirements=[_requirement()],
    )
    return scratch / "packaged"


@cache
def _requirement() -> str:
    """Point to where this copy was installed from, which pip records without credentials."""
    for installed in distributions(name="fairopt"):
        if origin := json.loads(installed.read_text("direct_url.json") or "{}"):
            if source := origin.get("vcs_info"):
                return f"fairopt @ {source['vcs']}+{origin['url']}@{source['commit_id']}"
            return f"fairopt @ {origin['url']}"
    return f"fairopt=={__version__}"
