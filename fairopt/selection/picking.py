"""Choosing one of a study's trials: by number, by a budget, or by a loss of performance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real

import numpy as np

from fairopt.config import as_list
from fairopt.data.groups import find_references
from fairopt.errors import InputError, NoModelFound, listing, unknown
from fairopt.metrics.constraints import Constraints
from fairopt.metrics.estimates import RateEstimates
from fairopt.metrics.gaps import IMPACT_RATIO, level_limits
from fairopt.metrics.objectives import Cost
from fairopt.metrics.rates import SELECTION
from fairopt.metrics.spec import MetricSpec
from fairopt.metrics.wording import defined, limits_text
from fairopt.selection.confirmation import Candidates
from fairopt.selection.effects import against_references, spec_against, warnings_about
from fairopt.selection.refusal import unconfirmable, unmet
from fairopt.storage.study import Study
from fairopt.storage.summary import no_front
from fairopt.storage.trials import Record


@dataclass(frozen=True)
class Request:
    """With no trial, limit or loss, the knee of the front is asked for."""

    trial: int | None = None
    max_gap: Mapping[str, float] | None = field(default_factory=dict)
    min_ratio: float | None = None
    max_accuracy_loss: float | None = None
    confidence: float = 0.95
    reference: str | Sequence[str] | None = None
    skip_small_groups: bool = False
    floor: Mapping[str, float] | None = None
    ceiling: Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        for name, example in (("max_gap", "dp"), ("floor", "tpr"), ("ceiling", "fpr")):
            if not isinstance(given := getattr(self, name), Mapping | None):
                raise InputError(
                    f"{name} takes limits by name, such as {{{example!r}: 0.1}}; got {given!r}."
                )
        if IMPACT_RATIO in (self.max_gap or {}):
            raise InputError("The impact ratio has a least value, not a most: use --min-ratio.")
        for name, share in {**self.limits, "the loss": self.max_accuracy_loss or 0}.items():
            if not isinstance(share, Real) or not 0 <= share <= 1:
                raise InputError(
                    f"The limit on {name} is a share from 0 to 1, such as 0.05; got {share!r}."
                )
        if self.confidence != 0 and not 0.5 <= self.confidence < 1:
            raise InputError(
                f"The confidence is 0, or from 0.5 to below 1; got {self.confidence:g}."
            )
        if (self.trial is not None) + bool(self.limits) + (self.max_accuracy_loss is not None) > 1:
            raise InputError(
                "Choose by one of: a trial, limits on gaps, the ratio or rates, a loss of accuracy."
            )

    @property
    def limits(self) -> dict[str, float]:
        ratio = {} if self.min_ratio is None else {IMPACT_RATIO: self.min_ratio}
        return {
            **(self.max_gap or {}),
            **ratio,
            **level_limits(self.floor or {}, self.ceiling or {}),
        }

    def check(self, spec: MetricSpec) -> None:
        differences = [name for name, gap in spec.gaps.items() if gap.is_difference]
        for kind, names, known in (
            ("gap", self.max_gap or {}, differences),
            ("rate", {**(self.floor or {}), **(self.ceiling or {})}, [r.name for r in spec.rates]),
        ):
            for name in names:
                if name not in known:
                    raise unknown(kind, name, known)
        find_references(spec.group_index, as_list(self.reference))


def select(study: Study, request: Request) -> Record:
    """The chosen trial's record, with what was confirmed about it."""
    request.check(study.spec)
    spec = spec_against(study, as_list(request.reference))
    if request.trial is None and not study.trials.front():
        raise NoModelFound(no_front(study))
    outcome: Record = {"confirmed": False, "bounds": {}}
    if request.limits:
        number, outcome = _within_budget(study, request, spec)
    elif request.max_accuracy_loss is not None:
        number = _within_loss(study, request.max_accuracy_loss)
    else:
        number = study.trials.landmarks()["knee"] if request.trial is None else int(request.trial)
    study.check_has_model(number)
    if study.trials.degenerate[number]:
        raise InputError(
            f"Trial {number} is degenerate: it hardly ever gives one of the answers, "
            "or does no better than chance."
        )
    named = ["=".join(spec.group_index.names[one]) for one in spec.references]
    outcome |= {"reference": " and ".join(named) or None, "references": named}
    outcome["warnings"] = warnings_about(study, number) + _unmet_levels(study, request, number)
    outcome["against_reference"] = against_references(study, number, spec.references)
    ahead = [g["group"] for g in outcome["against_reference"] if (g["impact_ratio_low"] or 0) > 1]
    if ahead and request.min_ratio is not None:
        outcome["warnings"].append(
            f"The reference gets the favourable decision less often than {listing(ahead)}, and "
            "a least ratio against it does not limit how much less."
        )
    return study.records([number])[0] | outcome


def featured(study: Study) -> Record | None:
    """The last selection, or else the knee; None where the study has no front."""
    return study.last_selection or (select(study, Request()) if study.trials.front() else None)


def _unmet_levels(study: Study, request: Request, number: int) -> list[str]:
    """The study's floors and ceilings that this request says nothing of, and the model breaks."""
    gaps, measures = study.spec.gaps, study.trials.measures["val"]
    return [
        f"The study asked for {limits_text({name: limit})}, and this model has "
        f"{measures[name][number]:.3f} on the validation rows."
        for name, limit in study.config.levels.items()
        if name not in request.limits
        and gaps[name].unfairness(measures[name][number]) > gaps[name].unfairness(limit)
    ]


def _within_budget(study: Study, request: Request, spec: MetricSpec) -> tuple[int, Record]:
    trials, confidence = study.trials, request.confidence
    numbers = np.flatnonzero(trials.eligible)
    performance = -trials.costs()[numbers, 0]
    skips = request.skip_small_groups or not confidence
    constraints = Constraints(spec, request.limits, skips)
    if confidence:
        estimates = study.estimates(numbers.tolist())
        candidates = Candidates(performance, _planning(study, numbers), estimates)
        if (position := candidates.confirm(constraints, confidence)) is None:
            raise unconfirmable(study, constraints, confidence, candidates, numbers)
        found = constraints.bounds(estimates, confidence)
        bounds = {gap: defined(values[position]) for gap, values in found.items()}
    else:
        validation = RateEstimates.from_counts(study.spec, trials.counts_on("val")[numbers])
        meets = constraints.is_met(constraints.bounds(validation, 0))
        if not meets.any():
            raise unmet(study, constraints, int(numbers[constraints.headroom(validation).argmax()]))
        position, bounds = int(np.where(meets, performance, -np.inf).argmax()), {}
    return int(numbers[position]), {
        "confirmed": bool(confidence),
        "bounds": bounds,
        "confidence": confidence,
        "limits": request.limits,
        "groups_not_covered": constraints.not_covered(),
    }


def _planning(study: Study, numbers: np.ndarray) -> RateEstimates:
    """Training rows sharpen the estimate of a selection rate; on error rates they would flatter."""
    trials = study.trials
    counts = trials.counts_on("val")[numbers]
    alone = RateEstimates.from_counts(study.spec, counts)
    if not study.metadata.sizes["train"]:
        return alone
    pooled = RateEstimates.from_counts(study.spec, counts + trials.counts_on("train")[numbers])
    name = SELECTION.name
    selection = replace(pooled.rates[name], sizes=alone.rates[name].sizes)
    return replace(alone, rates=alone.rates | {name: selection})


def _within_loss(study: Study, loss: float) -> int:
    """The fairest model within `loss` of the incumbent, or else of the unpenalised model."""
    trials, name = study.trials, f"val_{study.trials.objective}"
    # An incumbent's decisions have no AUC.
    has_incumbent = study.incumbent and study.incumbent[name] is not None
    baseline = (has_incumbent and study.incumbent) or trials.records([trials.unpenalised])[0]
    if baseline[name] is None:
        raise InputError(
            f"There is no {trials.objective} to compare with. Choose by a gap instead."
        )
    if has_incumbent and (baseline["val_balanced_accuracy"] or 1) < 0.5:
        raise InputError(
            "The incumbent does worse than guessing, so it sets no bar. Choose by a gap, or run a "
            "study that says which of its values mean yes, with --incumbent COL=VALUE."
        )
    front = np.array(trials.front())
    # A cost has no scale of its own, so its loss is a share.
    allowed = (
        baseline[name] * (1 + loss) if trials.objective == Cost.name else loss - baseline[name]
    )
    within = front[trials.costs()[front, 0] <= allowed + 1e-12]
    if not len(within):
        nearest = study.records(front[:1].tolist())[0]
        raise NoModelFound(
            f"No model is within {loss:g} of the validation {trials.objective} to beat, "
            f"{baseline[name]:.3f}. The nearest is trial {nearest['trial']}, "
            f"at {nearest[name]:.3f}.",
            nearest,
        )
    return trials.fairest_of(within.tolist())
