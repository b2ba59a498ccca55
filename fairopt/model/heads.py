"""Last steps of a model that are no dense layers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from sys import platform
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from fairopt.errors import InputError
from fairopt.model.leaf_masks import LeafMasks
from fairopt.threads import cores

if TYPE_CHECKING:
    from lightgbm import Booster

_ROWS_WORTH_MASKS = 512


def tree_threads() -> int:
    """The most for LightGBM. On macOS its OpenMP and torch's crash together on more than one."""
    return 1 if platform == "darwin" else cores()


@dataclass(frozen=True)
class Trees:
    """Boosted trees, as LightGBM's model text."""

    text: str

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        if len(inputs) >= _ROWS_WORTH_MASKS and self.masks and self.masks.is_quicker_than_walking:
            return self.masks(inputs)
        return np.asarray(self._booster.predict(inputs, raw_score=True, num_threads=1))

    @cached_property
    def masks(self) -> LeafMasks | None:
        return LeafMasks.of(self._booster.dump_model())

    @cached_property
    def _booster(self) -> "Booster":
        from lightgbm import Booster

        with threadpool_limits(1, "openmp"):
            return Booster(model_str=self.text)


@dataclass(frozen=True)
class InMemory:
    """A user's model that only a pickle could store."""

    log_odds: Callable[[np.ndarray], np.ndarray]
    kind: str

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return self.log_odds(inputs)

    def refusal(self) -> InputError:
        return InputError(
            f"This {self.kind} can't be stored without a pickle, so it works only in memory, with "
            "no home. Linear models, LightGBM and plain stacks of torch layers can be stored."
        )


Head = Trees | InMemory
