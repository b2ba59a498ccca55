"""Limits on weights that make a network monotone, or blind to an input.

An input or unit has a *sign*: 1 if it never falls as the monotone columns move the score's way,
-1 if it never rises, and 0 if it does not depend on them. NaN marks an input that nothing may read.
"""

import numpy as np
import torch
from torch import nn


def unit_signs(inputs: np.ndarray, count: int) -> np.ndarray:
    """Rising ReLUs alone would give only convex functions, so there are all three kinds."""
    return np.resize([1.0, -1.0, 0.0] if np.nansum(np.abs(inputs)) else [0.0], count)


def limits_between(inputs: np.ndarray, units: np.ndarray) -> np.ndarray:
    """The (2, units, inputs) least and greatest weights that give the units their signs."""
    is_free, signs = inputs == 0, units[:, None] * inputs
    return np.stack([np.where(is_free | (way * signs > 0), way * np.inf, 0) for way in (-1, 1)])


class Box(nn.Module):
    """A `Stack` calls each of its boxes after every step, which puts a parameter back within it."""

    def __init__(self, parameter: nn.Parameter, limits: np.ndarray) -> None:
        super().__init__()
        self._parameter = [parameter]  # In a list, or it would be registered twice.
        self.limits = nn.Buffer(torch.tensor(limits), persistent=False)

    def forward(self) -> None:
        self._parameter[0].data.clamp_(*self.limits)
