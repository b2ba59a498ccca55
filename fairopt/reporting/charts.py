"""Interactive charts, as the JSON that plotly.js draws."""

from collections.abc import Sequence
from html import escape
from typing import Any

from fairopt.measures.yardstick import TITLES
from fairopt.reporting.html import render
from fairopt.reporting.plots import GREY, colour, view_limits
from fairopt.store.study import Study
from fairopt.store.summary import roles
from fairopt.store.trials import Record

Chart = dict[str, Any]


def front_page(study: Study) -> str:
    charts = [front_chart(study, gap, "val") for gap in study.trials.gaps]
    return render("front.html", study=study, charts=charts)


def front_chart(study: Study, gap: str, part: str) -> Chart:
    trials = study.trials
    records = trials.records()

    def dots(numbers: Sequence[int], name: str, **marker: Any) -> Chart:
        return trace(
            [records[n] for n in numbers], trials.objective, gap, part, name, marker=marker
        )

    traces = [
        dots(
            [n for n in range(len(trials)) if trials.usable[n]], "other trials", color=GREY, size=5
        )
    ]
    methods = list(dict.fromkeys(trials.methods))
    for position, method in enumerate(methods):
        name = method if len(methods) > 1 else "front"
        traces.append(dots(trials.front(method), name, color=colour(position), size=8))
    for (number, role), symbol in zip(
        roles(study).items(), ("square", "diamond", "triangle-up"), strict=False
    ):
        traces.append(dots([number], role, color="black", size=14, symbol=f"{symbol}-open"))
    chart: Chart = {"data": traces, "layout": layout(trials.objective, gap, part)}
    for axis, limits in zip(("xaxis", "yaxis"), view_limits(study, gap), strict=True):
        chart["layout"][axis]["range"] = limits
    return chart


def trace(
    records: Sequence[Record], objective: str, gap: str, part: str, name: str, **style: Any
) -> Chart:
    """Trials as points. Plotly reads a little HTML in its texts, so they are escaped."""
    return {
        "name": escape(name, quote=False),
        "mode": "markers",
        "x": [record[f"{part}_{gap}"] for record in records],
        "y": [record[f"{part}_{objective}"] for record in records],
        "customdata": [record["trial"] for record in records],
        "text": [_hover(record, [objective, gap, "decision_rate"], part) for record in records],
        "hoverinfo": "text",
    } | style


def layout(objective: str, gap: str, part: str) -> Chart:
    rows = "validation" if part == "val" else part
    return {
        "xaxis": {"title": {"text": f"{TITLES[gap]}, {rows} rows"}, "zeroline": False},
        "yaxis": {"title": {"text": TITLES[objective]}, "automargin": True},
        "legend": {"orientation": "h", "y": -0.2, "yanchor": "top"},
        "margin": {"l": 55, "r": 10, "t": 25, "b": 50},
        "hovermode": "closest",
    }


def _hover(record: Record, measures: Sequence[str], part: str) -> str:
    names = list(record)
    parameters = names[2 : names.index("val_accuracy")]
    lines = [f"<b>trial {record['trial']}</b> ({record['method']})"]
    lines += [f"{name} = {record[name]}" for name in parameters if record[name] is not None]
    for name in measures:
        if (value := record[f"{part}_{name}"]) is not None:
            low, high = (record.get(f"{part}_{name}_{end}") for end in ("low", "high"))
            interval = "" if low is None or high is None else f" ({low:.3f} to {high:.3f})"
            lines.append(f"{TITLES[name]}: {value:.3f}{interval}")
    return "<br>".join(lines)
