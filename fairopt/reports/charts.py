"""Interactive charts, as the JSON that plotly.js draws."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import numpy as np

from fairopt.data.costs import cost_columns
from fairopt.metrics.objectives import AUC
from fairopt.metrics.spec import MetricSpec
from fairopt.metrics.wording import defined, with_interval
from fairopt.reports.front_plot import view_limits
from fairopt.reports.html import render
from fairopt.reports.plots import GREY, colour
from fairopt.storage.study import Study
from fairopt.storage.summary import roles
from fairopt.storage.trials import Record

Chart = dict[str, Any]


def front_page(study: Study) -> str:
    return render(
        "front.html", study=study, charts=[_front_chart(study, g) for g in study.trials.gaps]
    )


def report_chart(
    study: Study, gap: str, clickable: Sequence[Record], chosen: Sequence[int]
) -> Chart:
    """On the test rows. The page's script expects the clickable dots and the ring to come last."""
    trials = study.trials
    plot = _Plot(study.spec, trials.objective, gap, "test")
    # Counts give neither an AUC nor costs that differ between rows.
    is_counted = trials.objective != AUC.name and not cost_columns(study.config.costs)
    if is_counted and not trials.failed[trials.unpenalised]:
        plot.traces.append(_threshold_curve(study, gap))
    others = sorted(set(trials.front()) - {record["trial"] for record in clickable})
    plot.dots(study.records(others), "others on the front", color=GREY, size=5)
    unpenalised = study.records([trials.unpenalised])
    plot.dots(
        unpenalised,
        "your own model" if study.config.base_score else "no penalty",
        color="black",
        size=15,
        symbol="square-open",
    )
    plot.incumbent(study)
    plot.dots(clickable, "models in this report", color=colour(0), size=9)
    plot.dots(study.records(chosen), "model shown", color=colour(3), size=19, symbol="circle-open")
    plot.traces[-1]["hoverinfo"] = "skip"
    return plot.chart(view_limits(study, gap))


def comparison_chart(
    fronts: Mapping[str, Sequence[Record]],
    means: Mapping[str, Sequence[Record]],
    objective: str,
    gap: str,
    studies: Sequence[Study],
) -> Chart:
    plot = _Plot(studies[0].spec, objective, gap, "test")
    for position, (name, records) in enumerate(fronts.items()):
        if name in means:
            plot.band(means[name], name, colour(position))
            continue
        plot.dots(records, name, color=colour(position), size=7)
        plot.traces[-1] |= {"mode": "lines+markers", "line": {"width": 1}}
    for study in studies:
        plot.incumbent(study, f"current system in {study.name}")
    return plot.chart()


def _front_chart(study: Study, gap: str) -> Chart:
    trials = study.trials
    plot, records = _Plot(study.spec, trials.objective, gap, "val"), trials.records()
    plot.dots(
        [records[n] for n in np.flatnonzero(trials.usable)], "other trials", color=GREY, size=5
    )
    for position, method in enumerate(trials.firsts):
        name = method if len(trials.firsts) > 1 else "front"
        plot.dots([records[n] for n in trials.front(method)], name, color=colour(position), size=8)
    for (number, role), symbol in zip(
        roles(study).items(), ("square", "diamond", "triangle-up"), strict=False
    ):
        plot.dots([records[number]], role, color="black", size=14, symbol=f"{symbol}-open")
    plot.incumbent(study)
    return plot.chart(view_limits(study, gap))


def _threshold_curve(study: Study, gap: str) -> Chart:
    histogram = study.details(study.trials.unpenalised, "histogram")[0]["histogram"].astype(float)
    below = np.cumsum(histogram, axis=-1)[..., :-1]
    counts = np.moveaxis(
        np.stack([below, histogram.sum(-1, keepdims=True) - below], axis=-1), -2, 0
    )
    measures = study.spec.measure(counts[~study.spec.is_degenerate(counts)])
    return {
        "name": "only moving the threshold",
        "mode": "lines",
        "x": list(map(defined, measures[gap])),
        "y": list(map(defined, measures[study.trials.objective])),
        "line": {"color": "#777777", "dash": "dash", "width": 1.5},
        "hoverinfo": "skip",
    }


class _Plot:
    """Plotly reads a little HTML in its texts, so names are escaped."""

    def __init__(self, spec: MetricSpec, objective: str, gap: str, part: str) -> None:
        self._shown = spec.with_worst_off([objective, gap, "decision_rate"])
        self._objective, self._gap, self._part = objective, gap, part
        self._titles = {name: escape(title, quote=False) for name, title in spec.titles.items()}
        self.traces: list[Chart] = []

    def dots(self, records: Sequence[Record], name: str, **marker: Any) -> None:
        self.traces.append(
            {
                "name": escape(name, quote=False),
                "mode": "markers",
                "marker": marker,
                "x": [record[f"{self._part}_{self._gap}"] for record in records],
                "y": [record[f"{self._part}_{self._objective}"] for record in records],
                "customdata": [record["trial"] for record in records],
                "text": list(map(self._hover, records)),
                "hoverinfo": "text",
            }
        )

    def band(self, points: Sequence[Record], name: str, shade: str) -> None:
        x, low, mean, high = (
            [one[key] for one in points] for key in ("gap", "low", "mean", "high")
        )
        name = escape(name, quote=False)
        area = {"fill": "toself", "fillcolor": shade, "opacity": 0.2, "hoverinfo": "skip"}
        self.traces += [
            {"x": x + x[::-1], "y": high + low[::-1], "mode": "none", "showlegend": False} | area,
            {"x": x, "y": mean, "mode": "lines", "name": f"{name}, mean", "line": {"color": shade}},
        ]

    def incumbent(self, study: Study, name: str = "current system") -> None:
        if study.incumbent:
            self.dots([study.incumbent], name, color=colour(4), size=16, symbol="star")

    def chart(self, limits: Sequence[tuple[float, float]] = ()) -> Chart:
        rows = "validation" if self._part == "val" else self._part
        layout: Chart = {
            "xaxis": {
                "title": {"text": f"{self._titles[self._gap]}, {rows} rows"},
                "zeroline": False,
            },
            "yaxis": {"title": {"text": self._titles[self._objective]}, "automargin": True},
            "legend": {"orientation": "h", "y": -0.2, "yanchor": "top"},
            "margin": {"l": 55, "r": 10, "t": 25, "b": 50},
            "hovermode": "closest",
        }
        for axis, ends in zip(("xaxis", "yaxis"), limits, strict=False):
            layout[axis]["range"] = ends
        return {"data": self.traces, "layout": layout}

    def _hover(self, record: Record) -> str:
        names = list(record)
        settings = [n for n in names[2 : names.index("val_accuracy")] if record[n] is not None]
        number = record["trial"]
        title = "current system" if number is None else f"trial {number} ({record['method']})"
        lines = [f"<b>{title}</b>", *(f"{name} = {record[name]}" for name in settings)]
        for name in self._shown:
            lines.append(f"{self._titles[name]}: {with_interval(record, name, f'{self._part}_')}")
        return "<br>".join(lines)
