"""Straight lines through the valleys of a surface over two penalty weights."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Line:
    """y = slope·x + intercept."""

    slope: float
    intercept: float

    def __str__(self) -> str:
        return (
            f"y = {self.slope:.3g}x {'−' if self.intercept < 0 else '+'} {abs(self.intercept):.3g}"
        )

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.slope * x + self.intercept

    def distance(self, points: np.ndarray) -> np.ndarray:
        """How far each of the (points, 2) lies from the line."""
        x, y = points.T
        return np.abs(self(x) - y) / np.hypot(self.slope, 1)

    def crossing(self, other: Line) -> tuple[float, float] | None:
        if self.slope == other.slope:
            return None
        x = (other.intercept - self.intercept) / (self.slope - other.slope)
        return x, self.slope * x + self.intercept


def valley_points(
    xs: np.ndarray, ys: np.ndarray, costs: np.ndarray, signed: np.ndarray | None = None
) -> np.ndarray:
    """The best x at each y of (ys, xs) costs, where NaN marks a model that doesn't count.

    A best x next to the edge of what counts is left out, since the valley lies beyond it, and
    so is one where the `signed` gap does not pass zero, which is no valley at all.
    """
    counted = np.pad(np.isfinite(costs), ((0, 0), (1, 1)))
    best, rows = np.nan_to_num(costs, nan=np.inf).argmin(axis=1), np.arange(len(ys))
    inside = counted[rows, best] & counted[rows, best + 1] & counted[rows, best + 2]
    if signed is not None:
        around = np.pad(signed, ((0, 0), (1, 1)))[rows[:, None], best[:, None] + np.arange(3)]
        inside &= (around.min(axis=1) <= 0) & (around.max(axis=1) >= 0)
    return np.column_stack([xs[best], ys])[inside]


def line_through(points: np.ndarray) -> Line | None:
    """Regress x on y, since y is given and x is found, and write the result as y of x."""
    if len(points) < 3 or not np.ptp(points[:, 0]):
        return None
    slope, intercept = np.polyfit(points[:, 1], points[:, 0], 1)
    return Line(float(1 / slope), float(-intercept / slope))
