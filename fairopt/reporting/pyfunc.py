"""What `mlflow.pyfunc.load_model` calls for a logged model. No pickle is involved."""

import io
import sys
from typing import Any

import pandas as pd

from fairopt.model.served import FairModel, load_model

_CSV_TEXT = "fairopt.csv"


class LoggedModel:
    def __init__(self, model: FairModel) -> None:
        self._model = model

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """Score raw rows, giving the columns `prediction` and `score`."""
        if text := getattr(model_input, "attrs", {}).get(_CSV_TEXT):
            model_input = pd.read_csv(io.StringIO(text), dtype="str", keep_default_na=False)
        return self._model.decide(model_input)

    def get_raw_model(self) -> FairModel:
        return self._model


def _load_pyfunc(path: str) -> LoggedModel:
    _keep_the_text_of_csv_requests()
    return LoggedModel(load_model(path))


def _keep_the_text_of_csv_requests() -> None:
    """MLflow's server lets pandas guess a CSV request's types, which turns `NA` into a missing
    value and `95.000` into 95. It offers no hook, so its frame is given the text to carry along.
    """
    server: Any = sys.modules.get("mlflow.pyfunc.scoring_server")
    parse = getattr(server, "parse_csv_input", None)
    if parse is None or parse.__module__ == __name__:
        return

    def parse_with_text(csv_input: Any, schema: Any = None) -> pd.DataFrame:
        frame = parse(csv_input, schema)
        if isinstance(csv_input, io.StringIO):
            frame.attrs[_CSV_TEXT] = csv_input.getvalue()
        return frame

    server.parse_csv_input = parse_with_text
