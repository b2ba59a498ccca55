"""Saying why no model meets a budget, and what would."""

import numpy as np

from fairopt.errors import NoModelFound, listing
from fairopt.metrics.constraints import Constraints
from fairopt.metrics.wording import limits_text, with_interval
from fairopt.selection.confirmation import Candidates
from fairopt.storage.study import Study
from fairopt.storage.trials import Record


def unmet(study: Study, constraints: Constraints, nearest: int) -> NoModelFound:
    record = study.records([nearest])[0]
    opening = f"No model has {limits_text(constraints.limits)} on the validation rows."
    lines = [opening, _nearest(study, constraints, record), *_unsearched(study, constraints)]
    return NoModelFound("\n".join(lines), record)


def unconfirmable(
    study: Study,
    constraints: Constraints,
    confidence: float,
    candidates: Candidates,
    numbers: np.ndarray,
) -> NoModelFound:
    first = int(candidates.order(constraints)[0])
    record = study.records([int(numbers[first])])[0]
    lines = [
        f"No model can be confirmed to have {limits_text(constraints.limits)} "
        f"at {100 * confidence:g}% confidence.",
        _nearest(study, constraints, record),
    ]
    if limits := candidates.loosest_needed(constraints, confidence):
        flags = " ".join(gap.flag(limits[gap.name]) for gap in constraints.gaps)
        lines.append(f"The smallest budget that can be confirmed: {flags}")
    else:
        lines.append("No budget can be confirmed: a group has too few test rows for its rate.")
    lines.append(_more_rows(study, candidates.growth_needed(constraints, confidence, first)))
    claims = constraints.hypotheses()
    small = {n for one in claims for n in study.spec.small(one.rate) if n in one.pairs}
    if small and not constraints.skips_small_groups:
        names = listing(study.spec.group_index.group(group_id) for group_id in sorted(small))
        lines.append(
            f"Too small to measure: {names}. --skip-small-groups confirms the others alone."
        )
    lines += _unsearched(study, constraints)
    lines.append("--confidence 0 gives an unconfirmed pick, by the validation estimate.")
    return NoModelFound("\n".join(lines), record | {"smallest_budget": limits})


def _nearest(study: Study, constraints: Constraints, record: Record) -> str:
    names = study.trials.objective, *constraints.limits
    figures = [f"{name} {with_interval(record, name)}" for name in names]
    line = f"The nearest is trial {record['trial']}, with test {', '.join(figures)}."
    if list(constraints.spec.references) == list(study.spec.references):
        return line
    estimates = constraints.bounds(study.estimates([record["trial"]]), 0)
    against = ", ".join(f"{gap} {values[0]:.3f}" for gap, values in estimates.items())
    return f"{line} Against the reference alone: {against}."


def _more_rows(study: Study, factors: dict[int, float] | None) -> str:
    if factors == {}:
        return "Its validation estimate is well within the budget, so the test rows may be unlucky."
    if factors is None:
        return (
            "More rows alone would not do: its estimate is over the budget, or a rate has no rows."
        )
    sizes, people = study.metadata.sizes, study.samples["test"].people
    per_test_row = sum(sizes.values()) / sizes["test"]
    extra = {n: (factor - 1) * people[n] * per_test_row for n, factor in factors.items()}
    parts = [
        f"{float(f'{rows:.2g}'):,.0f} more rows of {study.spec.group_index.group(group_id)!r}"
        for group_id, rows in sorted(extra.items(), key=lambda item: -factors[item[0]])[:5]
    ]
    return f"It would take a table with roughly {' and '.join(parts)}."


def _unsearched(study: Study, constraints: Constraints) -> list[str]:
    searched = study.spec.searched_rates(
        [n for n in study.trials.gaps if n in study.spec.disparities]
    )
    return [
        f"The study did not search for that {gap.name}; a new one with {gap.flag(limit)} would."
        if gap.is_level
        else f"The study did not search for a small {gap.name}; a new one with "
        f"--gap {gap.name} would."
        for gap, limit in zip(constraints.gaps, constraints.limits.values(), strict=True)
        if (
            gap.name not in study.trials.gaps
            if gap.is_level
            else not set(searched) >= set(gap.rates)
        )
    ]
