"""The user's own estimator as a model's base. Its score is the last of the encoder's columns."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from fairopt.data.encoding import Encoder
from fairopt.data.missing import blanked
from fairopt.data.table import Table
from fairopt.data.text import YES_AND_NO, value_key
from fairopt.errors import InputError
from fairopt.model.boosters import Booster, with_known_categories

SCORE_COLUMN = "estimator's score"
_TRUTHS = {word: 1 - at for pair in (*YES_AND_NO, ("1", "0")) for at, word in enumerate(pair)}


@dataclass(frozen=True)
class OwnModel:
    """`dtypes` names its columns, in its order, and `spellings` how it knows each category.

    `positive` is which of its classes is. With no `booster` it can't be stored, so the `estimator`
    is joined to it again, and known by its scores of made-up rows: the `probe`.
    """

    kind: str
    dtypes: dict[str, str]
    positive: int
    spellings: dict[str, list[Any]] = field(default_factory=dict)
    probe: list[float] = field(default_factory=list)
    blanks: dict[str, list[str]] = field(default_factory=dict)  # Codes that it never met.
    booster: Booster | None = None
    estimator: Any = None

    def __call__(self, table: Table) -> np.ndarray:
        if self.booster:
            second = self.booster(Table(self.frame_of(table)), list(self.dtypes))
            return second if self.positive else 1 - second
        if self.estimator is None:
            raise InputError(
                f"This model corrects a {self.kind}, which only a pickle could store. Open it in "
                "Python with fairopt.load_model(folder, estimator=...)."
            )
        if not len(table.frame):
            return np.empty(0)
        rows = with_known_categories(self.estimator, self.frame_of(table))
        inputs = rows if is_given_names(self.estimator) else rows.to_numpy()
        if hasattr(self.estimator, "predict_proba"):
            return np.asarray(self.estimator.predict_proba(inputs)[:, self.positive], float)
        return (2.0 * self.positive - 1) * self.estimator.decision_function(inputs)

    def frame_of(self, table: Table) -> pd.DataFrame:
        """Its columns, as numbers or categories where they were that in training."""

        def cells(name: str, dtype: str) -> Any:
            own = blanked(table.frame[table.find(name)], self.blanks.get(name, [])).reset_index(
                drop=True
            )
            if dtype.lower().startswith(("int", "uint", "float")) and own.dtype.kind == "O":
                return replace(table, frame=table.frame.assign(**{name: own.array})).numbers(name)
            if dtype.startswith("bool") and own.dtype.kind == "O":
                return own.map(value_key, "ignore").map(_TRUTHS).astype(float)
            return own.astype(dtype) if dtype == "category" else own

        return pd.DataFrame({name: cells(name, dtype) for name, dtype in self.dtypes.items()})

    def cells_of(self, encoder: Encoder, codes: np.ndarray) -> Table:
        """Rows with these codes, as the estimator reads them. A rare category becomes the first."""
        cells = {}
        for column, values in zip(encoder.columns, codes.T, strict=True):
            if (dtype := self.dtypes.get(column.name)) is None:
                continue
            if column.kind == "category":
                known = np.where(values < len(column.levels), values, 0).astype(np.intp)
                own = pd.Series(self.spellings[column.name] or [None]).take(known)
            elif column.kind == "date":
                own = pd.Series(pd.to_datetime(values, unit="D"))
                own = own if dtype.startswith("datetime") else own.dt.strftime("%Y-%m-%d")
            else:
                own = (
                    pd.Series(values).convert_dtypes()
                    if dtype in ("str", "object", "category")
                    else pd.Series(values)
                )
                own = own.astype("str") if dtype in ("str", "object") else own
            cells[column.name] = own.reset_index(drop=True)
        return Table(pd.DataFrame(cells))

    def scores_of_the_background(self, encoder: Encoder) -> np.ndarray:
        return self(self.cells_of(encoder, np.array(encoder.background, dtype=float)))

    def joined_to(self, estimator: Any, encoder: Encoder) -> Self:
        if self.booster or estimator is None:
            return self
        joined = replace(self, estimator=estimator)
        if not np.allclose(joined.scores_of_the_background(encoder), self.probe, 1e-5, 1e-7):
            raise InputError(
                f"This estimator is not the fitted {self.kind} that the model corrects: it gives "
                "other scores. Pass the one that the search had as estimator_."
            )
        return joined

    def to_json(self) -> dict[str, Any]:
        return asdict(replace(self, estimator=None))

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        return cls(**{**content, "booster": content["booster"] and Booster(**content["booster"])})


def is_given_names(estimator: Any) -> bool:
    """Whether it was fitted on a table with named columns. LightGBM makes up names for an array."""
    return getattr(estimator, "feature_names_in_", ["Column_0"])[0] != "Column_0"
