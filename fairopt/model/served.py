"""The model that users ship: it scores raw rows, and needs neither torch nor a group."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairopt import files
from fairopt.config import as_list
from fairopt.data.columns import Column, filled, read_columns
from fairopt.data.encoding import Encoder
from fairopt.data.labels import Labels
from fairopt.data.table import Table, as_table
from fairopt.errors import InputError, counted, in_python_terms, warn
from fairopt.metrics.limits import Limits
from fairopt.model.attribution import explain_models
from fairopt.model.base import Base
from fairopt.model.calibration import Calibration
from fairopt.model.card import card_lines, rule_lines
from fairopt.model.checking import Check, check_table, named_groups, settings_of, with_columns
from fairopt.model.mlflow_format import write_mlflow_files
from fairopt.model.own_model import OwnModel
from fairopt.model.predictor import Predictor, score_codes
from fairopt.model.reasons import Wording, harm_of, letter_columns, ranked
from fairopt.model.unfamiliar import Finding, unfamiliar_columns
from fairopt.progress import progress

MODEL_FORMAT = 2
_LETTER_DEALS = 4  # Against one profile, SHAP's sampling is repeated to steady it.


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
    accepted: np.ndarray | None = None  # Profiles of the accepted, the most narrowly so first.
    own: OwnModel | None = None
    rules: dict[str, Any] | None = None  # How its study read groups and outcomes.

    def __repr__(self) -> str:
        state = "confirmed" if self.card.get("confirmed") else "unconfirmed"
        return f"FairModel(study={self.card['study']!r}, trial={self.card['trial']}, {state})"

    @property
    def columns(self) -> list[str]:
        """The columns that it reads."""
        return [column.name for column in self._columns]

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
        return float(self.calibration(self._margins(self.background)).mean())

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
        used = explain_models([self], self._codes(table), table)[0]
        values[:, table.frame.columns.get_indexer(pd.Index(map(table.find, self.columns)))] = used
        names = X.columns if isinstance(X, pd.DataFrame) else table.frame.columns
        return pd.DataFrame(values, index=table.frame.index, columns=names)

    def reasons(self, X: Any, count: int = 3) -> pd.DataFrame:
        """For each row, the columns that most pushed it towards the unfavourable decision.

        Where fewer columns than `count` pushed that way, the last reasons are missing.
        """
        table = self._table(X)
        codes, usual = self._codes(table), np.ma.median(np.ma.masked_invalid(self.background), 0)
        harm = self._harm(explain_models([self], codes, table)[0], codes, usual.filled(np.nan))
        names = np.array([*self.columns, None], object)[ranked(harm, count)]
        headers = [f"reason_{rank + 1}" for rank in range(count)]
        return pd.DataFrame(names, index=table.frame.index, columns=headers)

    @progress("Finding reasons")
    def letter_reasons(self, X: Any, count: int = 3, labels: Any = None) -> pd.DataFrame:
        """For each unfavourable decision, what sets the person apart from those just accepted.

        `letter_1` is the reason, `letter_1_column` and `letter_1_value` are the person's, and
        `letter_1_direction` says how that differs from `letter_1_usual`; and so on to `count`.
        `labels` maps columns to your own wording, or is a table as for `--reason-labels`.
        """
        wording, table = Wording.of(labels, self.columns), self._table(X)
        if self.accepted is None:
            raise InputError("This model stores no profile of the accepted. Run its study anew.")
        codes, profiles = self._codes(table), self._scored(self.accepted)
        usual = profiles[np.append(self._is_favoured(profiles)[:-1], True).argmax()]
        refused, values = ~self._is_favoured(codes), np.zeros((len(codes), len(self.columns)))
        deals = np.tile(usual, (_LETTER_DEALS, 1))
        values[refused] = explain_models(
            [self],
            codes[refused],
            replace(table, frame=table.frame[refused]),
            deals,
            on_margins=True,
        )[0]
        cells, own = table.frame[[*map(table.find, self.columns)]], slice(len(self.columns))
        parts = self._columns, cells, codes[:, own], usual[own], wording, count
        return pd.DataFrame(
            letter_columns(self._harm(values, codes, usual), *parts), table.frame.index
        )

    @in_python_terms()
    @progress("Checking")
    def check(
        self,
        X: Any,
        y: Any = None,
        *,
        sensitive_features: Any = None,
        sample_weight: Any = None,
        sensitive: str | Sequence[str] = (),
        confidence: float | None = None,
        **limits: Any,
    ) -> Check:
        """Test its confirmed limits on new people, or else those stated as in `FairSearch.select`.

        The groups and outcomes may also be columns of `X`. Limits on selection rates need no `y`.
        Only a model of format 1 needs its study's `sensitive` rules.
        """
        settings = settings_of(self, as_list(sensitive))
        given = named_groups(sensitive_features, settings.sensitive, self.card["attributes"])
        given |= {} if y is None else {self.labels.target: y}
        if sample_weight is not None:
            settings = settings.model_copy(update={"weight": "sample_weight"})
            given["sample_weight"] = sample_weight
        table = with_columns(self._table(X), given)
        result = check_table(self, table, settings, Limits(**limits), confidence)
        for notice in result.notices:
            warn(notice)
        return result

    def card_text(self) -> str:
        """The model card: what it reads, its figures, and what was confirmed."""
        return (
            "\n".join(
                card_lines(
                    self.card,
                    self.columns,
                    self.threshold,
                    rule_lines(self.encoder.columns, self.own),
                )
            )
            + "\n"
        )

    def save(self, path: str | os.PathLike[str], logged: Mapping[str, str] | None = None) -> None:
        """Write a new folder of weights and JSON, which is also an MLflow model.

        `logged` are further entries for its `MLmodel` file.
        """
        folder = check_new_folder(Path(path))
        arrays, predictor = self.predictor.pack()
        content = {
            "format": MODEL_FORMAT,
            "card": self.card,
            "labels": asdict(self.labels),
            "calibration": asdict(self.calibration),
            "encoder": self.encoder.to_json(),
            "rules": self.rules,
            "estimator": self.own and self.own.to_json(),
        }
        arrays |= {} if self.accepted is None else {"accepted": self.accepted}
        with files.replacing(folder.resolve()) as draft:
            files.write_arrays(draft / "weights.safetensors", arrays, predictor)
            if self.predictor.base:
                files.write_bytes(draft / "base.safetensors", self.predictor.base.stored)
            files.write_text(draft / "model-card.txt", self.card_text())
            files.write_json(draft / "model.json", content)
            if self.own is None or self.own.booster:
                write_mlflow_files(draft, self, logged or {})

    @progress("Reading the columns")
    def read(self, X: Any, fills: bool = True) -> tuple[np.ndarray, list[Finding]]:
        """The rows' codes, and the ways in which they are unlike the training rows."""
        notices: list[str] = []
        table, at = self._table(X), self.encoder.base_score
        codes = read_columns(self._columns, table, notices)
        if self.own:
            codes = np.column_stack([codes, self.own(table)])
        if at is not None and (lacking := ~np.isfinite(codes[:, at])).any():
            raise InputError(
                f"The model starts from {self.encoder.names[at]!r}, which is missing in "
                f"{counted(lacking.sum(), 'row')}, first in data row {lacking.argmax() + 1}."
            )
        findings = [
            *map(Finding, notices),
            *unfamiliar_columns(self.encoder, codes, len(self._columns)),
        ]
        return filled(self.encoder.columns, codes) if fills else codes, findings

    def says_yes(self, codes: np.ndarray) -> np.ndarray:
        return self._margins(filled(self.encoder.columns, codes)) > 0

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
        margins = score_codes([self.predictor], self.encoder, codes)[0]
        # Where a monotone model is flat, rounding errors would move it either way.
        return margins.round(9) if self.encoder.directions.any() else margins

    def _is_favoured(self, codes: np.ndarray) -> np.ndarray:
        return (self._margins(codes) > 0) == self.labels.favourable

    def _harm(self, values: np.ndarray, codes: np.ndarray, usual: np.ndarray) -> np.ndarray:
        own = slice(len(self._columns))
        return harm_of(values, self._columns, self.labels.favourable, codes[:, own], usual[own])

    def _scored(self, codes: np.ndarray) -> np.ndarray:
        """Made-up rows, with the score that the user's own estimator gives them."""
        if self.own is None:
            return codes
        return np.column_stack([codes[:, :-1], self.own(self.own.cells_of(self.encoder, codes))])

    @property
    def _columns(self) -> list[Column]:
        return self.encoder.columns[: -1 if self.own else None]

    @cached_property
    def background(self) -> np.ndarray:
        """The codes of the made-up rows against which it is explained."""
        return self._scored(np.array(self.encoder.background, dtype=float))


def check_new_folder(folder: Path) -> Path:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already. Choose another folder, or remove it.")
    return folder


def load_model(path: str | os.PathLike[str], estimator: Any = None) -> FairModel:
    """Open a folder that `FairModel.save` or `fairopt select` wrote.

    A model that corrects your own `estimator` needs it again, unless it is LightGBM or XGBoost.
    """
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
        own = OwnModel.from_json(content["estimator"]) if content.get("estimator") else None
        encoder, calibration = (
            Encoder.from_json(content["encoder"]),
            Calibration(**content["calibration"]),
        )
        parts = Labels(**content["labels"]), content["card"], weights.get("accepted")
    except (KeyError, TypeError) as error:
        raise files.damaged(description, error) from error
    if estimator is not None and own is None:
        raise InputError("This model corrects no estimator of yours, so it takes none.")
    return FairModel(
        encoder,
        predictor,
        calibration,
        *parts,
        own and own.joined_to(estimator, encoder),
        content.get("rules"),
    )
