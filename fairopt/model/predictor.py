"""What every method returns: plain arrays that map a row's codes to one margin."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from fairopt.data.encoding import Encoder
from fairopt.files import Arrays, Json
from fairopt.metrics.thresholds import bounded
from fairopt.model.base import Base
from fairopt.model.heads import Head, Trees
from fairopt.model.inputs import Inputs
from fairopt.model.layers import Layer, pack_layers, run_layers, unpack_layers
from fairopt.progress import progress
from fairopt.threads import one_blas_thread, side_by_side

CHUNK_ROWS = 8192  # Keeps a layer's activations in the processor's cache.


@dataclass(frozen=True)
class Correction:
    """How a network that corrects a base score reads it: in its first layer, and at its output.

    With a `centre`, the base's log-odds at the unpenalised threshold, the correction is bounded.
    """

    base: Base
    into_first: np.ndarray
    into_output: np.ndarray
    centre: float | None = None


@dataclass(frozen=True)
class Predictor:
    """The decision is yes where the margin is above zero. The first layer reads the basis.

    A `head` reads the outputs of the one layer.
    """

    layers: list[Layer]
    correction: Correction | None = None
    head: Head | None = None
    threshold: float = 0.0

    def __call__(self, inputs: Inputs) -> np.ndarray:
        if self.head:
            return self.head(self.layers[0](inputs.basis).astype(np.float32)) - self.threshold
        if self.correction is None:
            return run_layers(self.layers, inputs.basis)
        base_inputs = inputs.base_inputs(self.correction.base)
        hidden = inputs.hidden(
            self.layers[:-1] or self.layers, base_inputs, self.correction.into_first
        )
        own = self.layers[-1](hidden) if len(self.layers) > 1 else hidden
        margins = own[:, 0] + base_inputs @ self.correction.into_output
        centre = self.correction.centre
        return margins if centre is None else bounded(margins, base_inputs[:, 0] - centre)

    @property
    def base(self) -> Base | None:
        return self.correction.base if self.correction else None

    def with_threshold(self, threshold: float) -> Self:
        if self.head:
            return replace(self, threshold=threshold)
        last = replace(self.layers[-1], bias=self.layers[-1].bias - threshold)
        return replace(self, layers=[*self.layers[:-1], last])

    def bounded_around(self, centre: float) -> Self:
        assert self.correction
        return replace(self, correction=replace(self.correction, centre=centre))

    def pack(self) -> tuple[Arrays, Json]:
        """The predictor without its base, which many share, but with the base's key."""
        arrays, activations = pack_layers(self.layers)
        if self.correction is None:
            head = self.head.text if isinstance(self.head, Trees) else self.head
            more = {"head": head, "threshold": self.threshold} if head else {}
            return arrays, {"activations": activations, "base": None} | more
        arrays["into_first"] = self.correction.into_first
        arrays["into_output"] = self.correction.into_output
        key, centre = self.correction.base.key, self.correction.centre
        return arrays, {"activations": activations, "base": key, "centre": centre}

    @classmethod
    def unpack(cls, arrays: Arrays, metadata: Json, base: Base | None) -> Self:
        correction = None
        if base:
            reading = arrays["into_first"], arrays["into_output"]
            correction = Correction(base, *reading, metadata.get("centre"))
        head = Trees(head) if isinstance(head := metadata.get("head"), str) else head
        layers = unpack_layers(arrays, metadata["activations"])
        return cls(layers, correction, head, metadata.get("threshold", 0.0))


def in_chunks(encoder: Encoder, codes: np.ndarray, dtype: type = np.float64) -> list[Inputs]:
    starts = range(0, max(len(codes), 1), CHUNK_ROWS)
    return [Inputs(encoder, codes[start : start + CHUNK_ROWS], dtype) for start in starts]


def margins(predictors: Sequence[Predictor], chunks: Sequence[Inputs]) -> np.ndarray:
    """Score the rows of all chunks: (predictors, rows)."""
    return np.hstack(list(side_by_side(partial(margins_of, predictors), chunks)))


def score_codes(
    predictors: Sequence[Predictor], encoder: Encoder, codes: np.ndarray, dtype: type = np.float64
) -> np.ndarray:
    """Like `margins`, for rows that are scored once: each chunk is let go when it is done."""

    def score(start: int) -> np.ndarray:
        return margins_of(predictors, Inputs(encoder, codes[start : start + CHUNK_ROWS], dtype))

    if len(codes) <= CHUNK_ROWS:
        return score(0)
    starts, pieces = range(0, len(codes), CHUNK_ROWS), []
    with one_blas_thread(), progress("Scoring", len(starts)) as advance:
        for piece in side_by_side(score, starts):
            pieces.append(piece)
            advance(1)
    return np.hstack(pieces)


def margins_of(predictors: Sequence[Predictor], chunk: Inputs) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):
        return np.stack([one(chunk) for one in predictors])
