"""The thesis's figures, redrawn from our replicates."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fairopt.papers.thesis.findings import Findings
from fairopt.papers.thesis.published import MODELS
from fairopt.reports import plane_plots
from fairopt.reports.plots import GREY, colour, figure_of, panels

_LINE_STYLES = {
    "published": (colour(4), ":"),
    "grid": (colour(3), "-"),
    "search": (colour(2), "--"),
}


def histograms(findings: Findings) -> Figure:
    race, *others = findings.published.histograms
    shown = [(race, False), *((one, True) for one in (race, *others))]
    axes = panels(len(shown), width=3.4, height=2.6, across=4)
    for panel, (histogram, merged) in zip(axes, shown, strict=True):
        bars = findings.bars(histogram, merged)
        panel.barh(list(bars), list(bars.values()), color=colour(0))
        panel.invert_yaxis()
        panel.set(title=f"Figure {histogram.figure}: {histogram.column}", xlabel="people")
    return figure_of(axes[0])


def sweeps(findings: Findings) -> Figure:
    axes = panels(6, width=4.6, height=3.2)
    for upper, lower, model in zip(axes, axes[3:], findings.published.lowest_at, strict=False):
        gap = MODELS[model][0][0]
        signed = ["fpr_signed", "tpr_signed"] if gap == "eodds" else [f"{gap}_signed"]
        for position, measure in enumerate([gap, *signed]):
            _draw_sweep(upper, findings, model, measure, position)
        _draw_sweep(lower, findings, model, "accuracy", 0)
        upper.axhline(0, color="black", linewidth=0.7)
        for panel in (upper, lower):
            stated = findings.published.lambdas[model]
            panel.axvline(stated, color=colour(4), linestyle=":", label="the thesis's λ")
            panel.set(xlim=(-3.1, 3.1))
        upper.set(title=f"Model {model}", ylabel="gap on the test rows")
        upper.legend(fontsize=8)
        lower.set(xlabel="λ", ylabel="accuracy")
    return figure_of(axes[0])


def _draw_sweep(panel: Axes, findings: Findings, model: str, measure: str, position: int) -> None:
    lambdas, values = findings.sweep(model, measure)
    shade, layer = colour(position), 3 - position
    panel.fill_between(
        lambdas, values.min(axis=0), values.max(axis=0), color=shade, alpha=0.15, linewidth=0
    )
    panel.scatter(lambdas, values.mean(axis=0), s=8, color=shade, zorder=layer)
    label = measure.replace("_", ", ")
    panel.plot(*findings.spline(model, measure), color=shade, label=label, zorder=layer)


def surfaces(findings: Findings) -> Figure:
    grids = [replicate.grid for replicate in findings.replicates]
    means = {name: np.mean([grid.costs[name] for grid in grids], axis=0) for name in grids[0].costs}
    axes = panels(3, width=4.9, height=4.9)
    for panel, (measure, lines) in zip(axes, findings.lines.items(), strict=True):
        plane_plots.draw_surface(panel, replace(grids[0], costs=means), measure)
        best = np.vstack([grid.valleys[measure] for grid in grids])
        panel.scatter(
            best[:, 0], best[:, 1], s=5, color="black", label="best x at each y, each seed"
        )
        for source in ("published", "grid"):
            plane_plots.draw_line(panel, lines[source], source, *_LINE_STYLES[source])
        crossings = np.array(
            [p for pair, p in findings.crossings("grid").items() if p and measure in pair]
        )
        style: dict[str, Any] = {"color": "white", "markeredgecolor": "black", "markersize": 9}
        panel.plot(*crossings.T, "P", label="meets another line", **style)
        plane_plots.legend_below(panel)
    return figure_of(axes[0])


def searched_lines(findings: Findings) -> Figure:
    first = findings.replicates[0]
    axes = panels(3, width=4.6, height=5.0)
    for panel, (measure, lines) in zip(axes, findings.lines.items(), strict=True):
        plane_plots.frame_plane(panel, first.grid, first.grid.spec.titles[measure])
        plane_plots.draw_trials(panel, first.search)
        for source, line in lines.items():
            plane_plots.draw_line(panel, line, source, *_LINE_STYLES[source])
        plane_plots.legend_below(panel)
    return figure_of(axes[0])


def importances(findings: Findings) -> Figure:
    base, columns = findings.importances("b").mean(axis=0), findings.replicates[0].columns
    order, places = np.argsort(base), np.arange(len(columns))
    axes = panels(len(MODELS), width=4.6, height=0.9 + 0.2 * len(columns))
    longest = max(findings.importances(model).max() for model in MODELS)
    for panel, model in zip(axes, MODELS, strict=True):
        values = findings.importances(model)[:, order]
        shades = [colour(3 if findings.shifts(model)[columns[i]][1] else 0) for i in order]
        panel.barh(places, base[order], 0.85, color=GREY)
        panel.barh(places, values.mean(axis=0), 0.45, xerr=values.std(axis=0), color=shades)
        panel.set_yticks(places, [columns[i] for i in order], fontsize=8)
        panel.set(title=f"Model {model}", xlim=(0, longest * 1.05))
    return figure_of(axes[0])
