"""Still pictures, drawn without pyplot so that no global state is touched."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fairopt.measures.yardstick import TITLES
from fairopt.store.study import Study
from fairopt.store.summary import roles

# Okabe and Ito's colours stay apart for colour-blind readers.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#333333", "#8C6D31"]
COLOURS += ["#6A3D9A", "#B5B520", "#999999"]
GREY = "#b9c0c8"
_MOST_FEATURES = 15


def colour(position: int) -> str:
    return COLOURS[position % len(COLOURS)]


def plain(text: str, width: int = 40) -> str:
    """A user's text, shortened, and with nothing that Matplotlib would typeset as maths."""
    return (text if len(text) <= width else f"{text[: width - 1]}…").replace("$", r"\$")


def panels(
    count: int,
    width: float = 5.6,
    height: float = 4.2,
    across: int = 3,
    figure: Figure | None = None,
) -> list[Axes]:
    """The axes of an empty or new figure, in rows of up to `across`."""
    across = min(across, count)
    down = -(-count // across)
    figure = figure or Figure()
    figure.set_size_inches(width * across, height * down)
    figure.set_layout_engine("constrained")
    axes = [figure.add_subplot(down, across, position + 1) for position in range(count)]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
        panel.set_axisbelow(True)
    return axes


def figure_of(axes: Axes) -> Figure:
    figure = axes.get_figure(root=True)
    assert figure is not None
    return figure


def png(figure: Figure, dpi: int = 110) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi)
    return buffer.getvalue()


def front_plot(study: Study, figure: Figure | None = None) -> Figure:
    """One panel for each searched gap, on the validation rows that chose the front."""
    trials = study.trials
    axes = panels(len(trials.gaps), width=6.0, figure=figure)
    for panel, gap in zip(axes, trials.gaps, strict=True):
        _draw_front(panel, study, gap)
    axes[0].legend(fontsize=8, loc="best", framealpha=0.8)
    figure = figure_of(axes[0])
    figure.suptitle(
        f"{plain(study.name)}: {len(trials.front())} of {len(trials)} trials on the front"
    )
    return figure


def view_limits(study: Study, gap: str) -> tuple[tuple[float, float], tuple[float, float]]:
    """Axis limits around the fronts, which far-off trials would otherwise squash."""
    trials = study.trials
    shown = [n for name in dict.fromkeys(trials.methods) for n in trials.front(name)]
    shown += list(trials.landmarks().values())
    limits = []
    for name in (gap, trials.objective):
        values = np.concatenate([trials.measures[part][name][shown] for part in ("val", "test")])
        incumbent = (
            [study.incumbent[f"{p}_{name}"] for p in ("val", "test")] if study.incumbent else []
        )
        values = np.append(values, np.array(incumbent, dtype=float))
        values = values[np.isfinite(values)] if np.isfinite(values).any() else np.array([0, 1])
        margin = max(0.08 * np.ptp(values), 0.002)
        limits.append((float(values.min() - margin), float(values.max() + margin)))
    return limits[0], limits[1]


def _draw_front(panel: Axes, study: Study, gap: str) -> None:
    trials = study.trials
    x, y = (trials.measures["val"][name] for name in (gap, trials.objective))
    panel.scatter(x, y, s=12, color=GREY, label="other trials")
    methods = list(dict.fromkeys(trials.methods))
    for position, method in enumerate(methods):
        members, edge = trials.front(method), trials.front(method, [gap])
        label = method if len(methods) > 1 else "front (validation rows)"
        panel.scatter(x[members], y[members], s=20, color=colour(position), label=label)
        panel.step(x[edge], y[edge], where="pre", color=colour(position), linewidth=1.3)
    if len(methods) == 1:
        on_test = [
            trials.measures["test"][name][trials.front()] for name in (gap, trials.objective)
        ]
        panel.scatter(
            on_test[0],
            on_test[1],
            s=16,
            marker="x",
            color=colour(1),
            linewidths=0.9,
            label="the same on test rows",
        )
    for (number, role), marker in zip(roles(study).items(), "sD^", strict=False):
        style: dict[str, Any] = {"facecolors": "none", "edgecolors": "black", "s": 90, "zorder": 4}
        panel.scatter(
            x[number], y[number], marker=marker, label=f"{role} (trial {number})", **style
        )
    if incumbent := study.incumbent:
        at = np.array([incumbent[f"val_{name}"] for name in (gap, trials.objective)], dtype=float)
        panel.scatter(at[0], at[1], s=160, marker="*", color=colour(4), label="incumbent", zorder=5)
    x_limits, y_limits = view_limits(study, gap)
    panel.set(xlabel=TITLES[gap], ylabel=TITLES[trials.objective], xlim=x_limits, ylim=y_limits)


def importance_plot(
    columns: Sequence[str], importances: Mapping[str, np.ndarray], title: str
) -> Figure:
    """Bars of mean absolute SHAP value, one series for each model."""
    order = np.argsort(np.max(list(importances.values()), axis=0))[-_MOST_FEATURES:]
    (panel,) = panels(1, width=7, height=1.4 + len(order) * (0.16 + 0.09 * len(importances)))
    _draw_bars(panel, columns, order, importances)
    panel.set(xlabel="Mean |SHAP value|, in probability", title=plain(title, 70))
    return figure_of(panel)


def shift_plot(columns: Sequence[str], importances: Mapping[str, np.ndarray]) -> Figure:
    """Importances side by side, and how each model's differ from the first one's."""
    (reference, first), *others = importances.items()
    order = np.argsort(np.max(list(importances.values()), axis=0))[-_MOST_FEATURES:]
    left, right = panels(2, height=1.6 + 0.36 * len(order))
    _draw_bars(left, columns, order, importances)
    left.set(xlabel="Mean |SHAP value|, in probability", title="What each model relies on")
    _draw_bars(right, columns, order, {name: values - first for name, values in others}, 1)
    right.axvline(0, color="black", linewidth=0.8)
    right.set(xlabel="Change in mean |SHAP value|", title=f"Change from {reference}")
    return figure_of(left)


def _draw_bars(
    panel: Axes,
    columns: Sequence[str],
    order: np.ndarray,
    series: Mapping[str, np.ndarray],
    first_colour: int = 0,
) -> None:
    thickness = 0.8 / max(len(series), 1)
    for position, (name, values) in enumerate(series.items()):
        places = np.arange(len(order)) + 0.4 - thickness * (position + 0.5)
        panel.barh(
            places, values[order], thickness, color=colour(first_colour + position), label=name
        )
    panel.set_yticks(range(len(order)), [plain(columns[index], 32) for index in order])
    panel.grid(axis="y", visible=False)
    if len(series) > 1 and not first_colour:
        panel.legend(fontsize=8, loc="lower right")
