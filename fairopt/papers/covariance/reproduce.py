"""`fairopt reproduce covariance`."""

from collections.abc import Sequence
from dataclasses import asdict

from matplotlib.figure import Figure

from fairopt.io.builtin import BUILT_IN
from fairopt.papers.covariance.claims import Replicates, judge
from fairopt.papers.covariance.experiment import GROUPS, METHODS, RIVALS, curves
from fairopt.papers.verdicts import Progress, Reproduction
from fairopt.reports.html import render
from fairopt.reports.plots import colour, figure_of, panels

DATASETS = list(GROUPS)
USUAL_SEEDS = 3
_AXES = {
    "covariance": "Covariance, relative to the unconstrained model's",
    "loss": "Relative training loss",
    "p_rule": "p% rule on the test rows",
    "accuracy": "Test accuracy",
    "parameter": "γ",
}
_PANELS = [
    ("covariance", "loss", METHODS[:2]),
    ("covariance", "p_rule", METHODS[:2]),
    ("p_rule", "accuracy", [*METHODS[:2], *RIVALS]),
    ("parameter", "accuracy", METHODS[2:]),
    ("parameter", "p_rule", METHODS[2:]),
]


def reproduce(datasets: Sequence[str], seeds: Sequence[int], progress: Progress) -> Reproduction:
    tables = {name: BUILT_IN[name].load() for name in datasets}
    results, summary, figures = {}, [], {}
    for name, table in tables.items():
        progress(f"{name}: six methods, each with the seeds {', '.join(map(str, seeds))}")
        replicates = [curves(name, table, seed) for seed in seeds]
        verdicts = list(judge(replicates))
        results[name] = (_figure(replicates), verdicts)
        summary += [name, *(f"  {v.word}: {v.subject} ({v.measured})" for v in verdicts)]
        figures[name] = {
            "claims": [asdict(verdict) for verdict in verdicts],
            "curves": {
                method: {key: values.tolist() for key, values in asdict(curve).items()}
                for method, curve in replicates[0].items()
            },
        }
    return Reproduction(render("covariance.html", results=results, seeds=seeds), summary, figures)


def _figure(replicates: Replicates) -> Figure:
    axes = panels(len(_PANELS), width=4.6, height=3.6)
    for panel, (x, y, methods) in zip(axes, _PANELS, strict=True):
        for position, method in enumerate(methods):
            for seed, by_method in enumerate(replicates):
                curve = asdict(by_method[method])
                # A rival that overshoots favours the other group, which the article leaves out.
                kept = curve["covariance"] > -0.2
                label, strength = (None, 0.2) if seed else (method, 1.0)
                points = curve[x][kept], curve[y][kept]
                panel.plot(*points, ".-", color=colour(position), label=label, alpha=strength)
        panel.set(xlabel=_AXES[x], ylabel=_AXES[y])
        panel.legend(fontsize=8)
    return figure_of(axes[0])
