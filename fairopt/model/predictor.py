"""What every method returns: plain arrays that map a row's codes to one margin."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from threadpoolctl import ThreadpoolController

from fairopt.data.encoding import Encoder
from fairopt.files import Arrays, Json
from fairopt.metrics.thresholds import bounded
from fairopt.model.base import Base, base_inputs_of
from fairopt.model.heads import Head, Trees
from fairopt.model.layers import Layer, pack_layers, run_layers, unpack_layers
from fairopt.progress import progress
from fairopt.threads import side_by_side

_CHUNK_ROWS = 8192  # Keeps a layer's activations in the processor's cache.


class Inputs:
    """Some rows' codes, with whatever several predictors would otherwise each compute.

    `log_odds`, if given, stand in for any base's: they are its own, out of fold.
    """

    def __init__(
        self,
        encoder: Encoder,
        codes: np.ndarray,
        dtype: type = np.float64,
        log_odds: np.ndarray | None = None,
    ) -> None:
        self.encoder, self.codes, self.dtype, self._log_odds = encoder, codes, dtype, log_odds
        self._basis: sparse.csr_array | None = None
        self._base_inputs: dict[str, np.ndarray] = {}
        self._last_hidden: tuple[Layer, np.ndarray] | None = None

    @property
    def basis(self) -> sparse.csr_array:
        if self._basis is None:  # Python 3.11's cached_property would make threads take turns.
            self._basis = self.encoder.basis(self.codes, self.dtype)
        return self._basis

    def base_inputs(self, base: Base) -> np.ndarray:
        if base.key not in self._base_inputs:
            known = self._log_odds
            log_odds = base(self.encoder, self.codes, self.basis) if known is None else known
            self._base_inputs[base.key] = base_inputs_of(log_odds).astype(self.dtype)
        return self._base_inputs[base.key]

    def hidden(
        self, layers: Sequence[Layer], base_inputs: np.ndarray, into_first: np.ndarray
    ) -> Any:
        """A correction's hidden layers, which the trials of one round have in common."""
        if self._last_hidden is None or self._last_hidden[0] is not layers[0]:
            outputs = layers[0](self.basis, base_inputs @ into_first)
            for layer in layers[1:]:
                outputs = layer(outputs)
            self._last_hidden = layers[0], outputs
        return self._last_hidden[1]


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


def in_chunks(
    encoder: Encoder,
    codes: np.ndarray,
    dtype: type = np.float64,
    log_odds: np.ndarray | None = None,
) -> list[Inputs]:
    pieces = [slice(at, at + _CHUNK_ROWS) for at in range(0, max(len(codes), 1), _CHUNK_ROWS)]
    return [
        Inputs(encoder, codes[rows], dtype, None if log_odds is None else log_odds[rows])
        for rows in pieces
    ]


def margins(predictors: Sequence[Predictor], chunks: Sequence[Inputs]) -> np.ndarray:
    """Score the rows of all chunks: (predictors, rows)."""
    return np.hstack(list(side_by_side(partial(_margins_of, predictors), chunks)))


def score_codes(
    predictors: Sequence[Predictor], encoder: Encoder, codes: np.ndarray, dtype: type = np.float64
) -> np.ndarray:
    """Like `margins`, for rows that are scored once: each chunk is let go when it is done."""

    def score(start: int) -> np.ndarray:
        return _margins_of(predictors, Inputs(encoder, codes[start : start + _CHUNK_ROWS], dtype))

    if len(codes) <= _CHUNK_ROWS:
        return score(0)
    starts, pieces = range(0, len(codes), _CHUNK_ROWS), []
    # The chunks use the cores, so BLAS's own threads would only spin on them.
    with (
        _thread_pools().limit(limits=1, user_api="blas"),
        progress("Scoring", len(starts)) as advance,
    ):
        for piece in side_by_side(score, starts):
            pieces.append(piece)
            advance(1)
    return np.hstack(pieces)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def _margins_of(predictors: Sequence[Predictor], chunk: Inputs) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):
        return np.stack([one(chunk) for one in predictors])
