"""Still pictures, drawn without pyplot so that no global state is touched."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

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
