"""What every method returns: layers of plain arrays that map the basis to one margin."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from fairopt.data.encoding import Encoder
from fairopt.files import Arrays, Json

_CHUNK_ROWS = 4096  # Keeps a layer's activations in the processor's cache.


def _softmax(values: np.ndarray) -> np.ndarray:
    shifted = np.exp(values - values.max(axis=1, keepdims=True))
    return shifted / shifted.sum(axis=1, keepdims=True)


ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "identity": lambda values: values,
    "relu": lambda values: np.maximum(values, 0, out=values),
    "softmax": _softmax,
    "tanh": np.tanh,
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

    def __call__(self, inputs: Any) -> np.ndarray:
        outputs = inputs @ self.weight
        outputs += self.bias
        return ACTIVATIONS[self.activation](outputs)


class Inputs:
    """Some rows' codes, with whatever several scorers would otherwise each compute."""

    def __init__(self, encoder: Encoder, codes: np.ndarray, dtype: type = np.float64) -> None:
        self.encoder, self.codes, self.dtype = encoder, codes, dtype

    @cached_property
    def basis(self) -> sparse.csr_array:
        return self.encoder.basis(self.codes, self.dtype)


@dataclass(frozen=True)
class Scorer:
    """The decision is yes where the margin is above zero."""

    layers: list[Layer]

    def __call__(self, inputs: Inputs) -> np.ndarray:
        values: Any = inputs.basis
        for layer in self.layers:
            values = layer(values)
        return values[:, 0]

    def with_threshold(self, threshold: float) -> Self:
        last = replace(self.layers[-1], bias=self.layers[-1].bias - threshold)
        return replace(self, layers=[*self.layers[:-1], last])

    def pack(self) -> tuple[Arrays, Json]:
        arrays: Arrays = {}
        for index, layer in enumerate(self.layers):
            arrays |= {f"{index}.weight": layer.weight, f"{index}.bias": layer.bias}
        return arrays, {"activations": [layer.activation for layer in self.layers]}

    @classmethod
    def unpack(cls, arrays: Arrays, about: Json) -> Self:
        return cls(
            [
                Layer(arrays[f"{index}.weight"], arrays[f"{index}.bias"], activation)
                for index, activation in enumerate(about["activations"])
            ]
        )


def in_chunks(encoder: Encoder, codes: np.ndarray, dtype: type = np.float64) -> list[Inputs]:
    starts = range(0, max(len(codes), 1), _CHUNK_ROWS)
    return [Inputs(encoder, codes[start : start + _CHUNK_ROWS], dtype) for start in starts]


def margins(scorers: Sequence[Scorer], chunks: Sequence[Inputs]) -> np.ndarray:
    """Score the rows of all chunks: (scorers, rows)."""
    with np.errstate(invalid="ignore", over="ignore"):
        return np.hstack([np.stack([scorer(chunk) for scorer in scorers]) for chunk in chunks])


def score_codes(
    scorers: Sequence[Scorer], encoder: Encoder, codes: np.ndarray, dtype: type = np.float64
) -> np.ndarray:
    """Like `margins`, for rows that are scored once: each chunk is let go when it is done."""
    chunks = in_chunks(encoder, codes, dtype)[::-1]
    return np.hstack([margins(scorers, [chunks.pop()]) for _ in range(len(chunks))])
