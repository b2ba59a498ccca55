"""`FairSearch`'s keywords: a study's settings, and those that only Python has."""

from collections.abc import Mapping
from inspect import Parameter, Signature
from typing import Any

from optuna.samplers import BaseSampler
from sklearn.utils import check_random_state

from fairopt.config import Machines, StudyConfig, as_list, declared
from fairopt.errors import InputError
from fairopt.methods.interface import Method
from fairopt.metrics.rates import RATES, Rate
from fairopt.model.own_model import SCORE_COLUMN
from fairopt.search.loop import Extensions

_KEYS = {declared(key)["keyword"] or key: key for key in StudyConfig.model_fields if key != "data"}
_OWN = ["max_gap", "min_ratio", "max_accuracy_loss", "estimator", "home", "tracking_uri"]


def _default(value: Any) -> Any:
    """scikit-learn allows no list or dict as a default."""
    value = value[0] if isinstance(value, list) and value else value
    return value if isinstance(value, str | int | float) else None


_DEFAULTS = (
    {keyword: _default(StudyConfig.model_fields[key].default) for keyword, key in _KEYS.items()}
    | dict.fromkeys([*_OWN, "callbacks"])
    | {"gaps": None, "confidence": 0.95}
    | {name: field.default for name, field in Machines.model_fields.items()}
)
SIGNATURE = Signature(
    [
        Parameter("self", Parameter.POSITIONAL_OR_KEYWORD),
        Parameter("gaps", Parameter.POSITIONAL_OR_KEYWORD, default=_DEFAULTS.pop("gaps")),
        *(Parameter(name, Parameter.KEYWORD_ONLY, default=v) for name, v in _DEFAULTS.items()),
    ]
)


def settings_of(keywords: Mapping[str, Any]) -> tuple[dict[str, Any], Extensions]:
    """The settings as a study file would have them, and the objects that they name."""
    settings = {
        key: value.tolist() if hasattr(value, "tolist") else value
        for keyword, key in _KEYS.items()
        if (value := keywords[keyword]) is not None
    }
    if not isinstance(settings.get("seed"), int):
        settings["seed"] = int(check_random_state(keywords["random_state"]).randint(2**31 - 1))
    has_levels = (settings.get("floor") or settings.get("ceiling")) and not settings.get(
        "reference"
    )
    is_alone = has_levels and not keywords["max_gap"] and keywords["min_ratio"] is None
    gaps = as_list(settings.get("gaps", [] if is_alone else "dp"))
    if keywords["estimator"] is not None:
        if "base_score" in settings:
            raise InputError("Choose one of estimator= and --base-score")
        settings["base_score"] = SCORE_COLUMN
    rates = as_list(settings.get("rates"))
    new = [gap for gap in gaps if isinstance(gap, Rate) and gap not in (*RATES, *rates)]
    settings["rates"] = rates + new
    settings["gaps"] = [gap.gap if isinstance(gap, Rate) else gap for gap in gaps]
    named = settings.get("methods", "mlp")  # A torch module can be iterated, but is one method.
    methods = list(map(_as_method, named if isinstance(named, list | tuple) else [named]))
    own = {one.__name__: one for one in methods if not isinstance(one, str)}
    if len(own) < len({one for one in methods if not isinstance(one, str)}):
        raise InputError("Two of the methods have one name. Rename one.")
    settings["methods"] = [getattr(one, "__name__", one) for one in methods]
    sampler = given if isinstance(given := settings.get("sampler"), BaseSampler) else None
    if sampler is not None:
        name = type(sampler).__name__
        settings["sampler"] = name if "Sampler" in name else f"{name}Sampler"
    return settings, Extensions(own, sampler, as_list(keywords["callbacks"]))


def _as_method(given: Any) -> str | type[Method]:
    if isinstance(given, str) or (isinstance(given, type) and issubclass(given, Method)):
        return given
    from torch import nn

    from fairopt.methods.nn.modules import penalised

    if not issubclass(given if isinstance(given, type) else type(given), nn.Module):
        raise InputError(
            f"A method is a name, a subclass of fairopt.Method or a torch module; got {given!r}."
        )
    return penalised(given)
