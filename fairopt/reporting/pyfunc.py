"""What `mlflow.pyfunc.load_model` calls for a logged model. No pickle is involved.

Every saved model names this module, so its path is part of the stored format.
"""

from typing import Any

import pandas as pd

from fairopt.model.served import FairModel, load_model
from fairopt.tracking.internals import (
    keep_single_values_of_json_requests,
    keep_the_text_of_csv_requests,
)


class LoggedModel:
    def __init__(self, model: FairModel) -> None:
        self._model = model

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """Score raw rows, giving the columns `prediction` and `score`."""
        return self._model.decide(model_input)

    def get_raw_model(self) -> FairModel:
        return self._model


def _load_pyfunc(path: str) -> LoggedModel:
    keep_the_text_of_csv_requests()
    keep_single_values_of_json_requests()
    return LoggedModel(load_model(path))
