"""The picture of a front: what closing a gap costs, and what it does to each group."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from fairopt.errors import unknown
from fairopt.reports.plots import GREY, colour, figure_of, panels, plain
from fairopt.storage.study import Study
from fairopt.storage.summary import roles

_MOST_GROUPS = 8


def front_plot(study: Study, gap: str | None = None, on: Figure | Axes | None = None) -> Figure:
    """A row for `gap`, or else for each searched one that can be told from zero, on the
    validation rows. Given one pair of axes, only the first gap's costs.
    """
    trials = study.trials
    if gap is not None and gap not in study.spec.gaps:
        raise unknown("gap", gap, study.spec.gaps)
    gaps = [gap] if gap else trials.noise.real_gaps or list(trials.gaps)
    if isinstance(on, Axes):
        _draw_front(on, study, gaps[0])
        return figure_of(on)
    axes = panels(2 * len(gaps), across=2, figure=on)
    for gap, front, groups in zip(gaps, axes[::2], axes[1::2], strict=True):
        _draw_front(front, study, gap)
        _draw_groups(groups, study, gap)
        groups.set(xlabel=front.get_xlabel(), xlim=front.get_xlim())
    figure = figure_of(axes[0])
    figure.suptitle(f"The front of {plain(study.name)}, on the validation rows")
    if doubtful := trials.doubtful_gaps:
        note = f"With no penalty, the gap in {' and '.join(doubtful)} can't be told from zero."
        if trials.noise.real_gaps and (fairest := trials.landmarks().get("fairest")):
            values = " and ".join(f"{trials.measures['val'][g][fairest]:.3f}" for g in doubtful)
            note += f" The fairest model's is {values}."
        figure.supxlabel(note, fontsize=9, color="#555555")
    return figure


def view_limits(study: Study, gap: str) -> tuple[tuple[float, float], tuple[float, float]]:
    """Axis limits around the fronts, which far-off trials would otherwise squash."""
    trials = study.trials
    shown = [n for name in trials.firsts for n in trials.front(name)]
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
    for position, method in enumerate(trials.firsts):
        edge = trials.edge([gap], method)
        label = method if len(trials.firsts) > 1 else "best model at each gap"
        panel.plot(x[edge], y[edge], "o-", color=colour(position), markersize=4, label=label)
    panel.scatter(x, y, s=8, color=GREY, label="other trials", zorder=1)
    x_limits, y_limits = view_limits(study, gap)
    for number, role in roles(study).items():
        panel.scatter(x[number], y[number], s=90, facecolors="none", edgecolors="black", zorder=4)
        is_right, is_low = x[number] > np.mean(x_limits), y[number] < np.quantile(y_limits, 0.2)
        panel.annotate(
            f"{role} (trial {number})" if is_low else f"{role}\n(trial {number})",
            (x[number], y[number]),
            (-10 if is_right else 10, -6) if is_low else (6 if is_right else 8, -9),
            textcoords="offset points",
            ha="right" if is_right else "left",
            va="center" if is_low else "top",
            fontsize=9,
            bbox={"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1},
        )
    if incumbent := study.incumbent:
        at = np.array([incumbent[f"val_{name}"] for name in (gap, trials.objective)], dtype=float)
        panel.scatter(at[0], at[1], s=160, marker="*", color=colour(4), label="incumbent", zorder=5)
    titles, fairer = study.spec.titles, study.spec.gaps[gap].fairer
    panel.set(
        xlabel=f"{plain(titles[gap], 50)}: {fairer} is fairer", ylabel=titles[trials.objective]
    )
    panel.set(xlim=x_limits, ylim=y_limits, title="What closing the gap costs")
    if gap in trials.levels:
        panel.set(title="What the limit costs")
        panel.axvline(trials.levels[gap], color=colour(3), linestyle=":", label="stated limit")
    panel.legend(fontsize=8, loc="best")


def _draw_groups(panel: Axes, study: Study, gap: str) -> None:
    """The rate behind the gap, for the groups that start furthest apart."""
    trials, spec = study.trials, study.spec
    rate = spec.gaps[gap].rates[0]
    x, by_group = trials.measures["val"][gap], rate(trials.counts_on("val"))
    shown = sorted({*trials.edge([gap]), trials.unpenalised}, key=lambda number: x[number])
    group_ids = np.concatenate(spec.compared(rate) or [np.empty(0, int)])
    group_ids = group_ids[(-by_group[trials.unpenalised, group_ids]).argsort()]
    half = _MOST_GROUPS // 2
    for position, group_id in enumerate(dict.fromkeys([*group_ids[:half], *group_ids[-half:]])):
        # A legend leaves out a label that starts with an underscore.
        name = f" {plain(spec.group_index.group(group_id), 28)}"
        shade = colour(position + 1)
        panel.plot(x[shown], by_group[shown, group_id], "o-", color=shade, markersize=4, label=name)
    panel.yaxis.set_major_formatter(PercentFormatter(1))
    panel.set(ylabel=plain(rate.title.capitalize()), title="What it does to each group")
    panel.set_ylim(0, min(1.1 * panel.get_ylim()[1], 1.02))
    if len(group_ids):
        panel.legend(fontsize=8, loc="best")
