"""Saying why no model meets a budget, and what would."""

import numpy as np

from fairopt.errors import NoModelFound, listing
from fairopt.measures.budget import Budget
from fairopt.measures.confirmation import Candidates
from fairopt.measures.wording import limits_text, with_interval
from fairopt.store.study import Study
from fairopt.store.trials import Record


def unmet(study: Study, budget: Budget, nearest: int) -> NoModelFound:
    record = study.records([nearest])[0]
    opening = f"No model has {limits_text(budget.limits)} on the validation rows."
    lines = [opening, _nearest(study, budget, record), *_unsearched(study, budget)]
    return NoModelFound("\n".join(lines), record)


def unconfirmable(
    study: Study, budget: Budget, confidence: float, candidates: Candidates, numbers: np.ndarray
) -> NoModelFound:
    first = int(candidates.order(budget)[0])
    record = study.records([int(numbers[first])])[0]
    lines = [
        f"No model can be confirmed to have {limits_text(budget.limits)} "
        f"at {100 * confidence:g}% confidence.",
        _nearest(study, budget, record),
    ]
    if limits := candidates.loosest_needed(budget, confidence):
        flags = " ".join(gap.flag(limits[gap.name]) for gap in budget.gaps)
        lines.append(f"The smallest budget that can be confirmed: {flags}")
    else:
        lines.append("No budget can be confirmed: a group has too few test rows for its rate.")
    lines.append(_more_rows(study, candidates.growth_needed(budget, confidence, first)))
    small = {
        int(s)
        for c in budget.claims()
        for s in np.intersect1d(c.pairs, study.yardstick.small(c.rate))
    }
    if small and not budget.skips_small_groups:
        names = listing(study.yardstick.layout.names[slot][1] for slot in sorted(small))
        lines.append(
            f"Too small to measure: {names}. --skip-small-groups confirms the others alone."
        )
    lines += _unsearched(study, budget)
    lines.append("--confidence 0 gives an unconfirmed pick, by the validation estimate.")
    return NoModelFound("\n".join(lines), record | {"smallest_budget": limits})


def _nearest(study: Study, budget: Budget, record: Record) -> str:
    figures = [
        f"{name} {with_interval(record, name)}" for name in (study.trials.objective, *budget.limits)
    ]
    line = f"The nearest is trial {record['trial']}, with test {', '.join(figures)}."
    if budget.reference is None:
        return line
    estimates = budget.bounds(study.evidence([record["trial"]]), 0)
    against = ", ".join(f"{gap} {values[0]:.3f}" for gap, values in estimates.items())
    return f"{line} Against the reference alone: {against}."


def _more_rows(study: Study, factors: dict[int, float] | None) -> str:
    if not factors:
        return (
            "More rows alone would not do: its estimate is over the budget, or a rate has no rows."
        )
    sizes, people = study.metadata.sizes, study.samples["test"].people
    per_test_row = sum(sizes.values()) / sizes["test"]
    extra = {slot: (factor - 1) * people[slot] * per_test_row for slot, factor in factors.items()}
    parts = [
        f"{float(f'{rows:.2g}'):,.0f} more rows of {study.yardstick.layout.names[slot][1]!r}"
        for slot, rows in sorted(extra.items(), key=lambda item: -factors[item[0]])[:5]
    ]
    return f"It would take a table with roughly {' and '.join(parts)}."


def _unsearched(study: Study, budget: Budget) -> list[str]:
    searched = set(study.yardstick.searched_rates(study.trials.gaps))
    return [
        f"The study did not search for a small {gap.name}; a new one with --gap {gap.name} would."
        for gap in budget.gaps
        if not searched.issuperset(gap.rates)
    ]
