"""The score of the outcome that all of a study's trials start from. It never saw a group."""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fairopt.files import Arrays, Json, nested, stored_arrays, under
from fairopt.model.heads import Trees
from fairopt.model.inputs import Inputs
from fairopt.model.layers import Layer, pack_layers, run_layers, unpack_layers


@dataclass(frozen=True)
class ScoreMap:
    """Log-odds that rise strictly with `sign` times a score: straight between the `knots`, and
    ever more slowly beyond them.
    """

    sign: int
    knots: list[float]
    log_odds: list[float]

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        scores = self.sign * scores
        widths, rises = (np.diff(one)[[0, -1]] for one in (self.knots, self.log_odds))
        beyond, end = (
            scores - scores.clip(self.knots[0], self.knots[-1]),
            (scores > self.knots[0]) * 1,
        )
        return np.interp(scores, self.knots, self.log_odds) + rises[end] * np.arcsinh(
            beyond / widths[end]
        )


@dataclass(frozen=True, eq=False)
class Base:
    """Log-odds: `shift`, plus `weights` times boosted trees and then each of the networks.

    `trees` is LightGBM's model text, and reads the encoder's `inputs`; the networks read the basis.
    A `score_map` of the user's own score takes the place of both.
    """

    trees: str
    networks: list[list[Layer]]
    weights: list[float]
    shift: float = 0.0
    score_map: ScoreMap | None = None

    def __call__(self, inputs: Inputs) -> np.ndarray:
        log_odds = np.full(len(inputs), self.shift)
        if self.score_map:
            log_odds += self.score_map(inputs.rows()[:, inputs.encoder.base_score])
        if self.weights[0]:
            log_odds += self.weights[0] * inputs.through(self._trees)
        for weight, layers in zip(self.weights[1:], self.networks, strict=True):
            if weight:
                log_odds += weight * run_layers(layers, inputs.basis)
        return log_odds

    @cached_property
    def packed(self) -> tuple[Arrays, Json]:
        arrays: Arrays = {}
        metadata: Json = {"trees": self.trees, "weights": self.weights, "shift": self.shift}
        metadata["networks"] = []
        if self.score_map:
            metadata["score_map"] = asdict(self.score_map)
        for position, layers in enumerate(self.networks):
            weights, activations = pack_layers(layers)
            arrays |= nested(str(position), weights)
            metadata["networks"].append(activations)
        return arrays, metadata

    @cached_property
    def stored(self) -> bytes:
        """Its file, which every model of a front holds."""
        return stored_arrays(*self.packed)

    @cached_property
    def key(self) -> str:
        """Names the content, so that a trial finds the very base that it was trained on."""
        arrays, metadata = self.packed
        content = json.dumps(metadata).encode() + b"".join(a.tobytes() for a in arrays.values())
        return hashlib.sha256(content).hexdigest()[:16]

    @classmethod
    def unpack(cls, arrays: Arrays, metadata: Json) -> Self:
        networks = [
            unpack_layers(under(str(position), arrays), activations)
            for position, activations in enumerate(metadata["networks"])
        ]
        score_map = ScoreMap(**metadata["score_map"]) if "score_map" in metadata else None
        return cls(metadata["trees"], networks, metadata["weights"], metadata["shift"], score_map)

    @cached_property
    def _trees(self) -> Trees:
        return Trees(self.trees)
