"""The files that make a saved folder an MLflow model, which needs neither torch nor an index's
fairopt. They are YAML, written as the JSON that is a part of it.
"""

import io
import json
import platform
import zipfile
from collections.abc import Mapping
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from importlib.resources import files as package_files
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fairopt.model.served import FairModel

_NEEDED = (
    "mlflow",
    "numpy",
    "pandas",
    "pyarrow",
    "pydantic",
    "safetensors",
    "scipy",
    "threadpoolctl",
)
_SERVING_PACKAGES = ("", "data/", "metrics/", "model/", "reporting/", "tracking/")
_LOADER = '''\
"""Loads the model with the installed fairopt, or else with the copy beside this file."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).with_name("fairopt.zip")))

from fairopt.reporting.pyfunc import _load_pyfunc  # noqa: E402, F401
'''


def write_mlflow_files(folder: Path, model: "FairModel", logged: Mapping[str, str]) -> None:
    libraries = [
        *_NEEDED,
        *([model.own.booster.library] if model.own and model.own.booster else []),
    ]
    if model.predictor.head or (model.predictor.base and model.predictor.base.trees):
        libraries.append("lightgbm")
    requirements, python = list(map(_pinned, libraries)), platform.python_version()
    flavour = {"loader_module": "fairopt_loader", "code": "code", "python_version": python}
    environments = {"conda": "conda.yaml", "virtualenv": "python_env.yaml"}
    description = {
        "flavors": {"python_function": flavour | {"env": environments}},
        "signature": _signature(model),
        "metadata": {key: model.card[key] for key in ("study", "trial", "confirmed")},
    }
    contents = {
        "MLmodel": description | dict(logged),
        "python_env.yaml": {
            "python": python,
            "build_dependencies": ["pip"],
            "dependencies": ["-r requirements.txt"],
        },
        "conda.yaml": {
            "name": "fairopt-model",
            "channels": ["conda-forge"],
            "dependencies": [f"python={python}", "pip", {"pip": requirements}],
        },
    }
    for name, content in contents.items():
        (folder / name).write_text(json.dumps(content, indent=1) + "\n")
    (folder / "requirements.txt").write_text("\n".join(requirements) + "\n")
    (folder / "code").mkdir()
    (folder / "code/fairopt_loader.py").write_text(_LOADER)
    (folder / "code/fairopt.zip").write_bytes(_serving_code())


def _signature(model: "FairModel") -> dict[str, Any]:
    """Inputs are of any type: MLflow would refuse a whole number for a double, or a missing one
    for an integer, or a null for a required one. The model reads every form alike, and checks it.
    """
    label = {"b": "boolean", "i": "long", "f": "double"}.get(
        model.labels.words.dtype.kind, "string"
    )
    columns = {
        "inputs": dict.fromkeys(model.columns, "any"),
        "outputs": {"prediction": label, "score": "double"},
    }
    return {
        side: json.dumps(
            [
                {"type": kind, "name": name, "required": side == "outputs"}
                for name, kind in own.items()
            ]
        )
        for side, own in columns.items()
    }


@cache
def _pinned(library: str) -> str:
    try:
        return f"{library}=={version(library)}"
    except PackageNotFoundError:  # It is installed under another name, as xgboost-cpu is.
        return library


@cache
def _serving_code() -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for package in _SERVING_PACKAGES:
            folder = (
                package_files("fairopt").joinpath(package) if package else package_files("fairopt")
            )
            for source in sorted(folder.iterdir(), key=lambda one: one.name):
                if source.name.endswith(".py"):
                    entry = zipfile.ZipInfo(f"fairopt/{package}{source.name}")
                    archive.writestr(entry, source.read_bytes(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
