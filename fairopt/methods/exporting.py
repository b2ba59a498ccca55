"""From a user's fitted model to plain arrays, where it can be had without a pickle."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import fx, nn

from fairopt.data.encoding import Projection
from fairopt.errors import InputError
from fairopt.methods.nn.layers import as_array, on_basis
from fairopt.model.heads import Head, InMemory, Trees
from fairopt.model.layers import ACTIVATIONS, Layer, run_layers
from fairopt.model.predictor import Predictor

_PROBED_ROWS = 256


def as_predictor(model: Any, projection: Projection, features: np.ndarray) -> Predictor:
    """A translation counts only if it gives the model's own log-odds for some of the `features`."""
    log_odds, probe = LogOdds(model), features[:: len(features) // _PROBED_ROWS + 1]
    expected = log_odds(probe)

    def agrees(found: np.ndarray) -> bool:
        return found.shape == expected.shape and np.allclose(found, expected, 1e-3, 1e-3, True)

    try:
        layers = _layers_of(model)
        if layers and agrees(run_layers(layers, probe)):
            return Predictor(on_basis(layers, projection))
    except ValueError, TypeError, RuntimeError, NameError:  # It is no plain stack of layers.
        pass
    booster = getattr(model, "booster_", model)
    head: Head = InMemory(log_odds, type(model).__name__)
    if hasattr(booster, "model_to_string"):
        head = trees if agrees((trees := Trees(booster.model_to_string()))(probe)) else head
    identity = Layer(np.eye(projection.width), np.zeros(projection.width))
    return Predictor(on_basis([identity], projection), head=head)


class LogOdds:
    """Any kind of model as one function of (rows, features)."""

    def __init__(self, model: Any) -> None:
        self._model = model.cpu().float().eval() if isinstance(model, nn.Module) else model

    def __call__(self, features: np.ndarray) -> np.ndarray:
        model, features = self._model, features.astype(np.float32)
        if isinstance(model, nn.Module):
            with torch.no_grad():
                return one_logit(model(torch.from_numpy(features))).numpy()
        if hasattr(model, "model_to_string"):
            return model.predict(features, raw_score=True, num_threads=1)
        if hasattr(model, "booster_"):
            return model.booster_.predict(features, raw_score=True, num_threads=1)
        if hasattr(model, "decision_function"):
            return model.decision_function(features)
        if hasattr(model, "predict_proba"):
            probabilities = model.predict_proba(features)[:, 1].clip(1e-6, 1 - 1e-6)
            return np.log(probabilities / (1 - probabilities))
        if callable(model):
            return np.asarray(model(features), float).reshape(len(features))
        raise InputError(
            f"A method returned {type(model).__name__}. It has to return a fitted classifier with "
            "scores, a torch module, or a function from features to log-odds."
        )


def one_logit(outputs: torch.Tensor) -> torch.Tensor:
    """A module may give one logit for each row, or one for each label."""
    outputs = outputs.reshape(len(outputs), -1)
    if outputs.shape[1] > 2:
        raise InputError(f"The module gives {outputs.shape[1]} values for a row, not one logit.")
    return outputs[:, 0] if outputs.shape[1] == 1 else outputs[:, 1] - outputs[:, 0]


def _layers_of(model: Any) -> list[Layer]:
    if not isinstance(model, nn.Module):
        is_linear = hasattr(model, "coef_") and hasattr(model, "intercept_")
        return [Layer(model.coef_.reshape(-1, 1), np.ravel(model.intercept_))] if is_linear else []
    layers: list[Layer] = []
    for name, part in _steps(model):
        if isinstance(part, nn.Linear):
            bias = np.zeros(part.out_features) if part.bias is None else as_array(part.bias)
            layers.append(Layer(as_array(part.weight).T, bias))
        elif isinstance(part, nn.BatchNorm1d):
            zero, one = as_array(part(torch.arange(2.0)[:, None].repeat(1, part.num_features)))
            layers.append(Layer(np.diag(one - zero), zero))
        elif name in ACTIVATIONS and layers:
            layers[-1] = Layer(layers[-1].weight, layers[-1].bias, name)
    if layers and len(layers[-1].bias) == 2:
        layers.append(Layer(np.array([[-1], [1]]), np.zeros(1)))
    return layers


def _steps(module: nn.Module) -> Iterator[tuple[str, Callable[..., Any] | None]]:
    """What `forward` calls, in order. Steps that only reshape need no translation."""
    for node in fx.Tracer().trace(nn.Sequential(module)).nodes:
        if node.op == "call_module":
            part = nn.Sequential(module).get_submodule(str(node.target))
            yield type(part).__name__.lower(), part
        elif node.op in ("call_function", "call_method"):
            yield getattr(node.target, "__name__", str(node.target)), None
