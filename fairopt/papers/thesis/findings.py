"""The replicates of one data set, averaged over seeds and judged against the thesis."""

from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.stats import spearmanr

from fairopt.data.table import Table
from fairopt.metrics.lines import Line
from fairopt.metrics.wording import defined
from fairopt.papers.thesis.experiment import SAMPLERS, Model, Replicate, published_front
from fairopt.papers.thesis.published import (
    FIGURES,
    GRID_SIDE,
    LIMIT,
    MODELS,
    PUBLISHED,
    Histogram,
    Published,
)
from fairopt.papers.verdicts import Spread, Verdict
from fairopt.search.surface import lambda_points

RULES = {
    "histograms": "the larger bar is the same, and the ratio is within a quarter of the stated one",
    "tables": "the published value is within 0.01, or two standard deviations, of our mean",
    "sweeps": "the λ of the smallest gap is within 0.5 of the published one",
    "lines": "the grid's slope is within 0.3, and its intercept within 0.5, of the published ones",
    "shap": "the leading columns are the same, a shift has the published sign, or every model's "
    "ranking correlates with model b's at 0.8 or more",
}


@dataclass(frozen=True)
class Findings:
    name: str
    table: Table
    replicates: list[Replicate]

    @property
    def published(self) -> Published:
        return PUBLISHED[self.name]

    def models(self, model: str, at: str = "stated") -> list[Model]:
        return [getattr(replicate, at)[model] for replicate in self.replicates]

    def figure(self, model: str, name: str, at: str = "stated") -> Spread:
        return Spread.of(one.figures[name] for one in self.models(model, at))

    def lambdas(self, model: str, at: str = "stated") -> dict[str, Spread]:
        models = self.models(model, at)
        names = [f"lambda_{gap}" for gap in MODELS[model][0]]
        return {name: Spread.of(one.lambdas[name] for one in models) for name in names}

    def line(self, measure: str, source: str) -> tuple[Spread, Spread]:
        """The slope and the intercept, from the "grid" or from the "search"."""
        planes = [r.grid if source == "grid" else r.search_plane for r in self.replicates]
        lines = [line for plane in planes if (line := plane.lines[measure])]
        return Spread.of(line.slope for line in lines), Spread.of(line.intercept for line in lines)

    @cached_property
    def lines(self) -> dict[str, dict[str, Line]]:
        """By measure, then by source."""
        return {
            measure: {"published": published}
            | {s: Line(*(part.mean for part in self.line(measure, s))) for s in ("grid", "search")}
            for measure, published in self.published.lines.items()
        }

    def crossings(self, source: str) -> dict[str, tuple[float, float] | None]:
        return {
            f"{a} and {b}": self.lines[a][source].crossing(self.lines[b][source])
            for a, b in combinations(self.lines, 2)
        }

    def pareto_distance(self, measure: str, source: str) -> Spread:
        """The median distance in the λ-plane from the search's Pareto set to a line."""
        medians = []
        for replicate in self.replicates:
            if found := lambda_points(replicate.search):
                front = found[2][np.isin(found[1], published_front(replicate.search))]
                medians.append(np.median(self.lines[measure][source].distance(front)))
        return Spread.of(medians)

    @cached_property
    def hypervolume_ratios(self) -> dict[str, Spread]:
        return {s: Spread.of(r.hypervolume_ratios[s] for r in self.replicates) for s in SAMPLERS}

    def bars(self, histogram: Histogram, merged: bool = True) -> dict[str, int]:
        cells = self.table.frame[histogram.column].astype(str)
        if merged and histogram.column == "race":
            white = histogram.larger.removeprefix("not ")
            cells = cells.where(cells == white, f"not {white}")
        return dict(cells.value_counts())

    def sweep(self, model: str, measure: str) -> tuple[np.ndarray, np.ndarray]:
        """The rising λs, and (seeds, λs) test figures; NaN for a degenerate model."""
        sweeps = [replicate.sweeps[model] for replicate in self.replicates]
        lambdas = np.array([next(iter(values.values())) for values in sweeps[0].parameters])
        values = np.array([np.where(t.usable, t.measures["test"][measure], np.nan) for t in sweeps])
        return np.sort(lambdas), values[:, np.argsort(lambdas)]

    def spline(self, model: str, measure: str) -> tuple[np.ndarray, np.ndarray]:
        """A natural cubic spline through the seeds' means, where no seed is degenerate."""
        lambdas, values = self.sweep(model, measure)
        known = np.isfinite(values).all(axis=0)
        at = np.linspace(-LIMIT, LIMIT, 601)
        curve = CubicSpline(lambdas[known], values.mean(axis=0)[known], bc_type="natural")(at)
        return at, np.where(np.interp(at, lambdas, known) == 1, curve, np.nan)

    def importances(self, model: str) -> np.ndarray:
        """(seeds, columns)."""
        return np.array([one.importance for one in self.models(model)])

    def rank_correlation(self, model: str) -> Spread:
        pairs = zip(self.importances(model), self.importances("b"), strict=True)
        return Spread.of(spearmanr(*pair).statistic for pair in pairs)

    def shifts(self, model: str) -> dict[str, tuple[float, bool]]:
        """Each column's mean change from model b, and whether it beats the spread between seeds."""
        base = self.importances("b")
        change = (self.importances(model) - base).mean(axis=0)
        return {
            column: (float(change[i]), abs(change[i]) > 2 * Spread.of(base[:, i]).deviation)
            for i, column in enumerate(self.replicates[0].columns)
        }

    def table_verdict(self, model: str, name: str, at: str = "stated") -> Verdict:
        published = self.published.tables[model][FIGURES.index(name)]
        ours = self.figure(model, name, at)
        agrees = abs(published - ours.mean) <= np.fmax(0.01, 2 * ours.deviation)
        return Verdict(f"{model}: {name}", f"{published:g}", f"{ours:.3f}", bool(agrees))

    @cached_property
    def verdicts(self) -> dict[str, list[Verdict]]:
        published = self.published
        return {
            "histograms": [self._histogram_verdict(one) for one in published.histograms],
            "tables": [self.table_verdict(m, name) for m in published.tables for name in FIGURES],
            "sweeps": [self._sweep_verdict(model) for model in published.lowest_at],
            "lines": [self._line_verdict(measure) for measure in published.lines],
            "shap": self._shap_verdicts(),
        }

    def to_json(self) -> dict[str, Any]:
        def models(at: str) -> dict[str, Any]:
            return {
                model: {name: defined(self.figure(model, name, at).mean) for name in FIGURES}
                | {name: value.mean for name, value in self.lambdas(model, at).items()}
                for model in MODELS
            }

        ratios = {sampler: defined(one.mean) for sampler, one in self.hypervolume_ratios.items()}
        return {
            "models": models("stated"),
            "models_at_searched_lambda": models("searched"),
            "lines": {
                measure: {
                    s: {k: defined(v) for k, v in asdict(one).items()} for s, one in lines.items()
                }
                for measure, lines in self.lines.items()
            },
            "search": {
                "trials": len(self.replicates[0].search),
                "grid_trials": GRID_SIDE**2,
                "hypervolume_ratio": ratios.pop("guided"),
            }
            | {f"{sampler}_hypervolume_ratio": ratio for sampler, ratio in ratios.items()},
            "verdicts": {
                part: {v.subject: v.word for v in all_} for part, all_ in self.verdicts.items()
            },
        }

    def _histogram_verdict(self, histogram: Histogram) -> Verdict:
        (larger, most), (_, least) = self.bars(histogram).items()
        stated, ratio = histogram.ratio, most / least
        agrees = larger == histogram.larger and (
            abs(ratio / stated - 1) <= 0.25 if stated else ratio > 3
        )
        words = f"about {stated:g} : 1" if stated else "by far (taken as over 3 : 1)"
        subject = f"Figure {histogram.figure}: {histogram.column}"
        return Verdict(
            subject, f"{histogram.larger}, {words}", f"{larger}, {ratio:.1f} : 1", bool(agrees)
        )

    def _sweep_verdict(self, model: str) -> Verdict:
        gap = MODELS[model][0][0]
        lambdas, values = self.sweep(model, gap)
        lowest = lambdas[np.nanargmin(values.mean(axis=0))]
        published = self.published.lowest_at[model]
        agrees = bool(abs(lowest - published) <= 0.5)
        return Verdict(
            f"{model}: λ of the smallest {gap}", f"{published:g}", f"{lowest:.1f}", agrees
        )

    def _line_verdict(self, measure: str) -> Verdict:
        theirs, ours = self.lines[measure]["published"], self.lines[measure]["grid"]
        agrees = (
            abs(ours.slope - theirs.slope) <= 0.3 and abs(ours.intercept - theirs.intercept) <= 0.5
        )
        return Verdict(f"{measure} line", str(theirs), str(ours), agrees)

    def _shap_verdicts(self) -> list[Verdict]:
        expected, columns = self.published.leading_columns, self.replicates[0].columns
        leading = [
            columns[i] for i in np.argsort(-self.importances("b").mean(axis=0))[: len(expected)]
        ]
        lowest = min(self.rank_correlation(model).mean for model in self.published.tables)
        verdicts = [
            Verdict(
                "b: leading columns",
                ", ".join(expected),
                ", ".join(leading),
                set(leading) == set(expected),
            ),
            Verdict("rankings", "change little", f"lowest correlation {lowest:.2f}", lowest >= 0.8),
        ]
        for column, sign in self.published.shifts_of_d.items():
            change = self.shifts("d")[column][0]
            direction = "rises" if sign > 0 else "falls"
            verdicts.append(Verdict(f"d: {column}", direction, f"{change:+.4f}", change * sign > 0))
        return verdicts
