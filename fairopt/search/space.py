"""A method's parameters as Optuna distributions and as points of a cube."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, Self

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from fairopt.config import SAMPLERS
from fairopt.errors import InputError, listing
from fairopt.methods.interface import Axis, Choice, Method, Space
from fairopt.storage.trials import Parameters


class SearchSpace:
    """Coordinates in which each axis's likely range is 0 to 1 and its effect is about even."""

    def __init__(self, space: Space, given: Sequence[Parameters] = ()) -> None:
        """`opening` is the unpenalised model, then the `given` trials that are of this space."""
        self.axes = space
        self.unpenalised: Parameters = {axis.name: axis.unpenalised for axis in space}
        self.limits = np.array([_limits(axis) for axis in space]).reshape(-1, 2).T
        own = [trial for trial in given if trial.keys() <= self.unpenalised.keys()]
        self.opening = [
            {axis.name: _allowed(axis, trial.get(axis.name, axis.unpenalised)) for axis in space}
            for trial in [{}, *own]
        ]

    @classmethod
    def of_method(cls, method: Method) -> Self:
        config = method.task.config
        is_guided = SAMPLERS["guided"] == SAMPLERS.get(config.sampler, config.sampler)
        suggested = method.first_trials() if is_guided and not config.ranges else []
        space = [_within(axis, config.ranges) for axis in method.space()]
        return cls(space, [*config.first_trials, *suggested])

    @classmethod
    def of_distributions(cls, distributions: Mapping[str, BaseDistribution]) -> Self:
        space: Space = []
        for name, one in distributions.items():
            if isinstance(one, CategoricalDistribution):
                space.append(Choice(name, one.choices))
            else:
                assert isinstance(one, FloatDistribution | IntDistribution)
                ends = one.low, one.high
                bend = one.low / 1e3 if one.log else 1e3 * max(map(abs, ends))
                space.append(Axis(name, one.low, ends, ends, bend, one.step))
        return cls(space)

    def points(self, batch: Sequence[Parameters]) -> np.ndarray:
        positions = [[_position(axis, one[axis.name]) for axis in self.axes] for one in batch]
        return np.reshape(positions, (-1, len(self.axes)))

    def parameters(self, points: np.ndarray) -> list[Parameters]:
        return [
            {axis.name: _value(axis, at) for axis, at in zip(self.axes, point, strict=True)}
            for point in points.tolist()
        ]

    def snapped(self, points: np.ndarray) -> np.ndarray:
        """The nearest points that stand for allowed values."""
        points = points.clip(*self.limits)
        for index, axis in enumerate(self.axes):
            if isinstance(axis, Choice):
                count = len(axis.options)
                points[:, index] = (np.floor(points[:, index] * count) + 0.5) / count
            elif axis.step:
                points[:, index] = [_position(axis, _value(axis, at)) for at in points[:, index]]
        return points

    def grid(self, trials: int) -> list[Parameters]:
        """The opening trials, then the finest even grid that fits in with them."""
        opening = self.opening
        for room in (trials, trials - len(opening)):
            planned = opening + [point for point in self._lattice(room) if point not in opening]
            if len(planned) <= trials:
                break
        return planned

    def _lattice(self, trials: int) -> list[Parameters]:
        choices = [len(axis.options) for axis in self.axes if isinstance(axis, Choice)]
        numbers = max(len(self.axes) - len(choices), 1)
        side = max(int((max(trials, 1) / np.prod(choices)) ** (1 / numbers) + 1e-9), 1)
        values = [
            axis.options
            if isinstance(axis, Choice)
            else np.linspace(*axis.likely, side).round(12).clip(*axis.likely).tolist()
            for axis in self.axes
        ]
        return [dict(zip(self.unpenalised, point, strict=True)) for point in product(*values)]

    def distributions(self, whole_range: bool) -> dict[str, BaseDistribution]:
        distributions: dict[str, BaseDistribution] = {}
        for axis in self.axes:
            if isinstance(axis, Choice):
                distributions[axis.name] = CategoricalDistribution(axis.options)
            else:
                ends = [*(axis.limits if whole_range else axis.likely)]
                ends += [one[axis.name] for one in self.opening]
                distributions[axis.name] = FloatDistribution(min(ends), max(ends))
        return distributions


def _within(axis: Axis | Choice, ranges: Mapping[str, tuple[float, float]]) -> Axis | Choice:
    if axis.name not in ranges:
        return axis
    if isinstance(axis, Choice):
        raise InputError(
            f"{axis.name!r} is chosen from {listing(axis.options)}, so it takes no range."
        )
    low, high = ranges[axis.name]
    return replace(axis, limits=(low, high), likely=(low, high), bend=high - low)


def _allowed(axis: Axis | Choice, value: Any) -> Any:
    if isinstance(axis, Axis):
        return value
    if value not in axis.options:
        raise InputError(f"{axis.name!r} can't be {value!r}. Choose from {listing(axis.options)}.")
    return axis.options[list(axis.options).index(value)]


def _limits(axis: Axis | Choice) -> list[float]:
    return [0, 1 - 1e-9] if isinstance(axis, Choice) else [_position(axis, v) for v in axis.limits]


def _position(axis: Axis | Choice, value: float) -> float:
    if isinstance(axis, Choice):
        return (list(axis.options).index(value) + 0.5) / len(axis.options)
    low, high, at = np.arcsinh(np.array([*axis.likely, value]) / axis.bend)
    return float((at - low) / (high - low))


def _value(axis: Axis | Choice, position: float) -> Any:
    if isinstance(axis, Choice):
        return axis.options[min(int(position * len(axis.options)), len(axis.options) - 1)]
    low, high = np.arcsinh(np.array(axis.likely) / axis.bend)
    value, least = axis.bend * np.sinh(low + position * (high - low)), axis.limits[0]
    # Five digits of the value, or more where its range is narrow.
    digits = 5 + max(int(np.log10(max(map(abs, axis.likely)) / np.ptp(axis.likely))), 0)
    value = float(f"{value:.{digits}g}")
    if axis.step:
        value = least + round((value - least) / axis.step) * axis.step
    return min(max(value, least), axis.limits[1]) + 0 * value
