"""Rows as predictors read them."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fairopt.data.encoding import Encoder
from fairopt.model.heads import Trees
from fairopt.model.layers import Layer

if TYPE_CHECKING:
    from fairopt.model.base import Base

BASE_INPUTS = 2


class Inputs:
    """Some rows' codes, with whatever several predictors would otherwise each compute."""

    def __init__(self, encoder: Encoder, codes: np.ndarray, dtype: type = np.float64) -> None:
        self.encoder, self._codes, self.dtype = encoder, codes, dtype
        self._base_inputs: dict[str, np.ndarray] = {}
        self._last_hidden: tuple[Layer, np.ndarray] | None = None

    def __len__(self) -> int:
        return len(self._codes)

    def rows(self) -> np.ndarray:
        return self._codes

    @cached_property
    def basis(self) -> Any:
        """What a first layer multiplies by its weights."""
        return self.encoder.basis(self._codes, self.dtype)

    def through(self, trees: Trees) -> np.ndarray:
        return trees(self.encoder.inputs(self.rows()))

    def base_inputs(self, base: "Base") -> np.ndarray:
        if base.key not in self._base_inputs:
            self._base_inputs[base.key] = base_inputs_of(base(self)).astype(self.dtype)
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


def base_inputs_of(log_odds: np.ndarray) -> np.ndarray:
    """The base score as a trial reads it: (rows, 2), as log-odds and as a centred probability.

    The best fair decision compares the probability, not the log-odds, with the penalty.
    """
    return np.column_stack([log_odds, 4 * np.tanh(log_odds / 2)])
