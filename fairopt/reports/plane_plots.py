"""Pictures of the plane of two penalty weights."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fairopt.metrics.lines import Line
from fairopt.reports.plots import colour, figure_of, panels
from fairopt.search.surface import Plane, lambda_points
from fairopt.storage.trials import Trials


def plane_plot(trials: Trials, plane: Plane) -> Figure:
    """Each measure over the plane, with the trials, the front and the measure's valley line."""
    axes = panels(len(plane.costs), width=5.2, height=4.8)
    for panel, name in zip(axes, plane.costs, strict=True):
        draw_surface(panel, plane, name)
        draw_trials(panel, trials)
        draw_line(panel, plane.lines[name], "best", color=colour(3))
    for panel in axes:
        legend_below(panel)
    figure = figure_of(axes[0])
    figure.suptitle(
        "Validation rows, interpolated between trials; blank beyond them and where degenerate"
    )
    return figure


def draw_surface(panel: Axes, plane: Plane, name: str) -> None:
    gap = plane.spec.gaps.get(name)
    values = (
        gap.unfairness(plane.costs[name])
        if gap
        else plane.spec.objectives[name].loss(plane.costs[name])
    )
    # Light is good. The colours saturate early, or the far corners would flatten the valley.
    finite = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    is_rising = (gap.fairer if gap else plane.spec.objectives[name].better) == "higher"
    low, high = np.quantile(finite, [0.25, 1] if is_rising else [0, 0.75])
    shades = "YlGnBu_r" if is_rising else "YlGnBu"
    mesh = panel.pcolormesh(plane.xs, plane.ys, values, cmap=shades, vmin=low, vmax=high, alpha=0.8)
    figure_of(panel).colorbar(mesh, ax=panel, extend="min" if is_rising else "max")
    frame_plane(panel, plane, plane.spec.titles[name])


def frame_plane(panel: Axes, plane: Plane, title: str) -> None:
    panel.set(title=title, xlabel=f"x = {plane.axes[0]}", ylabel=f"y = {plane.axes[1]}")
    panel.set(xlim=(plane.xs[0], plane.xs[-1]), ylim=(plane.ys[0], plane.ys[-1]))


def draw_trials(panel: Axes, trials: Trials) -> None:
    if found := lambda_points(trials):
        _, known, points = found
        front = points[np.isin(known, trials.front())]
        panel.scatter(points[:, 0], points[:, 1], s=6, color="#777777", label="trials")
        panel.scatter(front[:, 0], front[:, 1], s=16, color="black", label="Pareto set", zorder=3)


def draw_line(panel: Axes, line: Line | None, label: str, color: str, dashes: str = "-") -> None:
    if line is not None:
        ends = np.array(panel.get_xlim())
        panel.plot(ends, line(ends), dashes, color=color, linewidth=2, label=f"{label}: {line}")


def legend_below(panel: Axes, columns: int = 2) -> None:
    panel.legend(
        fontsize=8, loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=columns, frameon=False
    )
