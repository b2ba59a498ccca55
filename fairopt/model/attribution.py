"""The games that explain a study's models: which rows are mixed, and what scores them."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fairopt.data.table import Table
from fairopt.model.coalitions import Games, Mixtures, Pool
from fairopt.model.explain import Score, shap_values
from fairopt.model.predictor import margins_of, score_codes

if TYPE_CHECKING:
    from fairopt.model.served import FairModel

_CELLS_FOR_AN_ESTIMATOR = 1 << 20  # Each call of it has a high fixed cost.


def explain_models(
    models: Sequence["FairModel"],
    codes: np.ndarray,
    table: Table | None = None,
    background: np.ndarray | None = None,
    on_margins: bool = False,
) -> np.ndarray:
    """(models, rows, columns) SHAP values of the scores of models from one study.

    The user's own estimator reads the cells of `table`, or else what the codes stand for.
    """
    encoder, own, predictors = models[0].encoder, models[0].own, [m.predictor for m in models]
    background, names = (
        models[0].background if background is None else background,
        models[0].columns,
    )

    def scores(margins: np.ndarray) -> np.ndarray:
        if on_margins:
            return margins
        return np.stack([m.calibration(row) for m, row in zip(models, margins, strict=True)])

    def score_for(rows: np.ndarray) -> Score:
        if any(one.head for one in predictors):  # Its splits could turn on a rounding error.
            return lambda games: scores(score_codes(predictors, encoder, games.rows(rows)))
        pool = Pool(encoder, rows)
        return lambda games: scores(margins_of(predictors, Mixtures(pool, games)))

    if not len(codes):
        return np.zeros((len(models), 0, len(names)))
    if own is None:
        return shap_values(score_for, codes, background, len(models))
    # Codes lose what the estimator may read, so the coalitions mix row numbers in their place.
    known = np.vstack([background, codes])[:, :-1]
    tables = own.cells_of(encoder, background), table or own.cells_of(encoder, codes)
    cells = own.frame_of(Table(pd.concat(map(own.frame_of, tables))))

    def score_by_row(numbers: np.ndarray, games: Games) -> np.ndarray:
        rows = games.rows(numbers)
        mixed = {name: cells[name].array.take(rows[:, names.index(name)]) for name in cells}
        parts = np.take_along_axis(known, rows, 0), own(Table(pd.DataFrame(mixed)))
        return scores(score_codes(predictors, encoder, np.column_stack(parts)))

    references, rows = np.split(np.indices(known.shape)[0], [len(background)])
    at_once = _CELLS_FOR_AN_ESTIMATOR // len(names)
    return shap_values(
        lambda pool: partial(score_by_row, pool), rows, references, len(models), at_once
    )
