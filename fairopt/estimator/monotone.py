"""Making the user's own estimator monotone, and checking that a fitted one is.

`directions` are about its second class: 1, -1 or 0 for each of its columns.
"""

import json
import re
from typing import Any

import numpy as np

from fairopt.errors import InputError, listing


def with_directions(estimator: Any, directions: np.ndarray) -> Any:
    """Constraints that the user gave it stay, and are checked after the fit."""
    settings = estimator.get_params()
    key = "monotonic_cst" if "monotonic_cst" in settings else "monotone_constraints"
    takes_them = key in settings or type(estimator).__module__.startswith("lightgbm")
    if directions.any() and takes_them and settings.get(key) is None:
        estimator.set_params(**{key: tuple(directions.tolist())})
    return estimator


def check_directions(fitted: Any, names: list[str], directions: np.ndarray) -> None:
    if not directions.any():
        return
    if hasattr(fitted, "coef_") and type(fitted).__module__.startswith("sklearn.linear_model"):
        is_kept = np.ravel(fitted.coef_) * directions >= 0
    else:
        is_kept = (_constraints(fitted, names) == directions) | (directions == 0)
    if not is_kept.all():
        raise InputError(
            f"The {type(fitted).__name__} can't promise to be monotone, as asked, in "
            f"{listing(np.array(names)[~is_kept].tolist())}. Use LightGBM, XGBoost or "
            "scikit-learn's trees with those constraints, or a linear model with those signs. Or "
            "pass its scores as --base-score, where the promise covers only the correction."
        )


def _constraints(fitted: Any, names: list[str]) -> np.ndarray:
    if hasattr(fitted, "booster_"):
        text = fitted.booster_.model_to_string(num_iteration=1)
        stated: Any = "[linear_tree: 1]" not in text and re.findall(
            "^monotone_constraints=(.*)", text, re.M
        )
    elif hasattr(fitted, "get_booster"):
        booster = json.loads(fitted.get_booster().save_config())["learner"]["gradient_booster"]
        stated = booster.get("tree_train_param", {}).get("monotone_constraints")
    else:
        stated = getattr(fitted, "monotonic_cst", None)
        stated = [stated.get(name, 0) for name in names] if isinstance(stated, dict) else stated
        return np.zeros(len(names)) if stated is None else np.asarray(stated)
    found = [int(sign) for sign in re.findall("-?[01]", str(stated))]
    return np.pad(found, (0, len(names) - len(found)))
