"""`fairopt reproduce thesis`."""

from collections.abc import Iterator, Sequence

from fairopt.io.builtin import BUILT_IN
from fairopt.papers.thesis import figures
from fairopt.papers.thesis.experiment import replicate
from fairopt.papers.thesis.findings import RULES, Findings
from fairopt.papers.thesis.published import FIGURES, GRID_SIDE, MODELS, PUBLISHED
from fairopt.papers.verdicts import Progress, Reproduction, tally
from fairopt.reports.html import render

DATASETS = list(PUBLISHED)
USUAL_SEEDS = 5


def reproduce(datasets: Sequence[str], seeds: Sequence[int], progress: Progress) -> Reproduction:
    tables = {name: BUILT_IN[name].load() for name in datasets}
    everything = []
    for name, table in tables.items():
        replicates = []
        for seed in seeds:
            progress(
                f"{name}, seed {seed}: a {GRID_SIDE}×{GRID_SIDE} grid, searches and nine models"
            )
            replicates.append(replicate(name, table, seed))
        everything.append(Findings(name, table, replicates))
    return describe(everything, seeds)


def describe(everything: list[Findings], seeds: Sequence[int]) -> Reproduction:
    page = render(
        "thesis.html",
        everything=everything,
        seeds=list(seeds),
        draw=figures,
        tally=tally,
        rules=RULES,
        models=MODELS,
        measures=FIGURES,
    )
    summary = [line for findings in everything for line in _summary(findings)]
    return Reproduction(
        page, summary, {findings.name: findings.to_json() for findings in everything}
    )


def _summary(findings: Findings) -> Iterator[str]:
    yield findings.published.title
    for part, verdicts in findings.verdicts.items():
        yield f"  {part}: {tally(verdicts)}"
    for measure, lines in findings.lines.items():
        yield f"  {measure} line: " + "; ".join(
            f"{source} {line}" for source, line in lines.items()
        )
    ratios = ", ".join(f"{name} {ratio:.3f}" for name, ratio in findings.hypervolume_ratios.items())
    yield f"  hypervolume of {len(findings.replicates[0].search)} trials over the grid's: {ratios}"
