"""Network layers as plain arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, ndtr

from fairopt.files import Arrays


def _relu(values: np.ndarray) -> np.ndarray:
    zeros = np.zeros_like(values[:1])  # Over twice as fast to compare with as one zero.
    return np.maximum(values, zeros, out=values)


def _softmax(values: np.ndarray) -> np.ndarray:
    shifted = np.exp(values - values.max(axis=1, keepdims=True))
    return shifted / shifted.sum(axis=1, keepdims=True)


ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "identity": lambda values: values,
    "relu": _relu,
    "softmax": _softmax,
    "tanh": np.tanh,
    "sigmoid": expit,
    "silu": lambda values: values * expit(values),
    "gelu": lambda values: values * ndtr(values),
}


@dataclass(frozen=True)
class Layer:
    """`weight` is (inputs, outputs), in float32."""

    weight: np.ndarray
    bias: np.ndarray
    activation: str = "identity"

    def __post_init__(self) -> None:
        for name in ("weight", "bias"):
            object.__setattr__(self, name, np.ascontiguousarray(getattr(self, name), np.float32))

    def __call__(self, inputs: Any, added: np.ndarray | None = None) -> np.ndarray:
        outputs = inputs @ self.weight
        outputs += self.bias
        if added is not None:
            outputs += added
        return ACTIVATIONS[self.activation](outputs)


def run_layers(layers: Sequence[Layer], inputs: Any) -> np.ndarray:
    """The one output of the last layer, for each row."""
    for layer in layers:
        inputs = layer(inputs)
    return inputs[:, 0]


def mean_network(networks: Sequence[Sequence[Layer]]) -> list[Layer]:
    """One network that gives the mean of these, each linear or with one hidden layer."""
    *hidden, last = zip(*networks, strict=True)
    bias = np.mean([layer.bias for layer in last], axis=0)
    if not hidden:
        return [Layer(np.mean([layer.weight for layer in last], axis=0), bias)]
    (first,) = hidden
    side_by_side = (np.hstack([getattr(one, name) for one in first]) for name in ("weight", "bias"))
    return [
        Layer(next(side_by_side), next(side_by_side), first[0].activation),
        Layer(np.vstack([layer.weight for layer in last]) / len(last), bias),
    ]


def pack_layers(layers: Sequence[Layer]) -> tuple[Arrays, list[str]]:
    arrays: Arrays = {}
    for index, layer in enumerate(layers):
        arrays |= {f"{index}.weight": layer.weight, f"{index}.bias": layer.bias}
    return arrays, [layer.activation for layer in layers]


def unpack_layers(arrays: Arrays, activations: Sequence[str]) -> list[Layer]:
    return [
        Layer(arrays[f"{index}.weight"], arrays[f"{index}.bias"], activation)
        for index, activation in enumerate(activations)
    ]
