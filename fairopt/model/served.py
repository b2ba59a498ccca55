"""The model that users ship: it scores raw rows, and needs neither torch nor a group."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairopt import files
from fairopt.data.columns import filled, read_columns
from fairopt.data.encoding import Encoder
from fairopt.data.labels import Labels
from fairopt.data.table import Table, as_table
from fairopt.errors import InputError, warn
from fairopt.model.base import Base
from fairopt.model.calibration import Calibration
from fairopt.model.card import card_lines
from fairopt.model.explain import shap_values
from fairopt.model.predictor import Predictor, score_codes
from fairopt.model.unfamiliar import Finding, unfamiliar_columns

MODEL_FORMAT = 2
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True, kw_only=True)
class Coded(Table):
    """A table that a model has read already."""

    codes: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class FairModel:
    """One trial's model. `card` says where it came from and what was confirmed about it."""

    encoder: Encoder
    predictor: Predictor
    calibration: Calibration
    labels: Labels
    card: dict[str, Any]

    def __repr__(self) -> str:
        state = "confirmed" if self.card.get("confirmed") else "unconfirmed"
        return f"FairModel(study={self.card['study']!r}, trial={self.card['trial']}, {state})"

    @property
    def columns(self) -> list[str]:
        """The columns that it reads."""
        return self.encoder.names

    @property
    def threshold(self) -> float:
        """The score above which everyone gets the positive label."""
        return self.calibration.threshold

    @property
    def classes_(self) -> np.ndarray:
        """The two labels in scikit-learn's order, which is that of `predict_proba`'s columns."""
        return self.labels.classes

    @cached_property
    def base_value(self) -> float:
        """The score from which SHAP values count."""
        return float(self.calibration(self._margins(self._background)).mean())

    def predict(self, X: Any) -> np.ndarray:
        """Each row's decision, in your own labels. Columns match by name."""
        return self.labels.words[(self._margins(self._codes(X)) > 0).astype(np.intp)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, 2) probabilities, in the order of `classes_`."""
        score = self.calibration(self._margins(self._codes(X)))
        return np.column_stack([1 - score, score])[:, self.labels.class_order]

    def decide(self, X: Any) -> pd.DataFrame:
        """Each row's `prediction`, and its `score`: the probability of the positive label."""
        margins = self._margins(self._codes(X))
        prediction = self.labels.words[(margins > 0).astype(np.intp)]
        columns = {"prediction": prediction, "score": self.calibration(margins)}
        return pd.DataFrame(columns, index=as_table(X).frame.index)

    def explain(self, X: Any) -> pd.DataFrame:
        """SHAP values shaped like `X`; each row adds up to its score minus `base_value`."""
        table = self._table(X)
        values = np.zeros(table.frame.shape)
        used = explain_models([self], self._codes(table))[0]
        values[:, table.frame.columns.get_indexer(pd.Index(map(table.find, self.columns)))] = used
        names = X.columns if isinstance(X, pd.DataFrame) else table.frame.columns
        return pd.DataFrame(values, index=table.frame.index, columns=names)

    def reasons(self, X: Any, count: int = 3) -> pd.DataFrame:
        """For each row, the columns that most pushed it towards the unfavourable decision.

        Where fewer columns than `count` pushed that way, the last reasons are missing.
        """
        values = explain_models([self], self._codes(X))[0]
        harm = -values if self.labels.favourable else values
        order = np.argsort(-harm, axis=1, kind="stable")[:, :count]
        names = np.full((len(harm), count), None, dtype=object)
        is_harmful = np.take_along_axis(harm, order, axis=1) > _NEGLIGIBLE
        names[:, : order.shape[1]] = np.where(
            is_harmful, np.array(self.columns, object)[order], names[:, :1]
        )
        headers = [f"reason_{rank + 1}" for rank in range(count)]
        return pd.DataFrame(names, index=as_table(X).frame.index, columns=headers)

    def card_text(self) -> str:
        """The model card: what it reads, its figures, and what was confirmed."""
        return "\n".join(card_lines(self.card, self.columns, self.threshold)) + "\n"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as a new folder of weights and JSON."""
        folder = Path(path)
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise InputError(f"{folder} exists already. Choose another folder, or remove it.")
        arrays, predictor = self.predictor.pack()
        content = {
            "format": MODEL_FORMAT,
            "card": self.card,
            "labels": asdict(self.labels),
            "calibration": asdict(self.calibration),
            "encoder": self.encoder.to_json(),
        }
        with files.replacing(folder.resolve()) as draft:
            files.write_arrays(draft / "weights.safetensors", arrays, predictor)
            if self.predictor.base:
                files.write_arrays(draft / "base.safetensors", *self.predictor.base.packed)
            files.write_text(draft / "model-card.txt", self.card_text())
            files.write_json(draft / "model.json", content)

    def read(self, X: Any) -> tuple[np.ndarray, list[Finding]]:
        """The rows' codes, and the ways in which they are unlike the training rows."""
        notices: list[str] = []
        codes = read_columns(self.encoder.columns, self._table(X), notices)
        findings = [*map(Finding, notices), *unfamiliar_columns(self.encoder, codes)]
        return filled(self.encoder.columns, codes), findings

    def _codes(self, X: Any) -> np.ndarray:
        if isinstance(X, Coded):
            return X.codes
        codes, findings = self.read(X)
        for finding in findings:
            warn(finding.text)
        return codes

    def _table(self, X: Any) -> Table:
        """An array has no names, so one of the model's width has the model's columns."""
        is_bare = isinstance(X, np.ndarray) and X.shape[1:] == (len(self.columns),)
        return as_table(pd.DataFrame(X, columns=self.columns).infer_objects() if is_bare else X)

    def _margins(self, codes: np.ndarray) -> np.ndarray:
        return score_codes([self.predictor], self.encoder, codes)[0]

    @cached_property
    def _background(self) -> np.ndarray:
        return np.array(self.encoder.background, dtype=float)


def explain_models(models: Sequence[FairModel], codes: np.ndarray) -> np.ndarray:
    """(models, rows, columns) SHAP values of the scores of models from one study."""
    encoder, predictors = models[0].encoder, [model.predictor for model in models]

    def score(mixed: np.ndarray) -> np.ndarray:
        margins = score_codes(predictors, encoder, mixed)
        return np.stack([m.calibration(row) for m, row in zip(models, margins, strict=True)])

    return shap_values(score, codes, models[0]._background)[0]


def load_model(path: str | os.PathLike[str]) -> FairModel:
    """Open a folder that `FairModel.save` or `fairopt select` wrote."""
    description = Path(path) / "model.json"
    if not description.is_file():
        raise InputError(f"{path} is not a model folder: it has no model.json.")
    content = files.read_json(description)
    files.check_format(description, content, MODEL_FORMAT)
    weights, metadata = files.read_arrays(Path(path) / "weights.safetensors")
    base_file = Path(path) / "base.safetensors"
    base = Base.unpack(*files.read_arrays(base_file)) if metadata["base"] else None
    if base and base.key != metadata["base"]:
        raise files.damaged(base_file, "it belongs to another model")
    predictor = Predictor.unpack(weights, metadata, base)
    try:
        return FairModel(
            Encoder.from_json(content["encoder"]),
            predictor,
            Calibration(**content["calibration"]),
            Labels(**content["labels"]),
            content["card"],
        )
    except (KeyError, TypeError) as error:
        raise files.damaged(description, error) from error
