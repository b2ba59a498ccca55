"""Choosing one of a study's trials: by number, by a budget, or by a loss of performance."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from fairopt.config import as_list
from fairopt.data.groups import find_references
from fairopt.errors import InputError, NoModelFound
from fairopt.metrics.constraints import Constraints
from fairopt.metrics.estimates import RateEstimates
from fairopt.metrics.limits import Limits, check_share
from fairopt.metrics.objectives import Cost
from fairopt.metrics.rates import SELECTION
from fairopt.metrics.spec import MetricSpec
from fairopt.metrics.wording import defined
from fairopt.selection.confirmation import Candidates
from fairopt.selection.effects import predecessor_of, spec_against
from fairopt.selection.refusal import unconfirmable, unmet
from fairopt.selection.statement import UNCONFIRMED, claim_of, described
from fairopt.storage.study import Study
from fairopt.storage.summary import no_front
from fairopt.storage.trials import Record


@dataclass(frozen=True, kw_only=True)
class Request(Limits):
    """With no trial, limit or loss, the knee of the front is asked for."""

    trial: int | None = None
    max_accuracy_loss: float | None = None
    confidence: float = 0.95
    reference: str | Sequence[str] | None = None
    skip_small_groups: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_share("the loss", self.max_accuracy_loss or 0)
        if self.confidence != 0 and not 0.5 <= self.confidence < 1:
            raise InputError(
                f"The confidence is 0, or from 0.5 to below 1; got {self.confidence:g}."
            )
        if (self.trial is not None) + bool(self.limits) + (self.max_accuracy_loss is not None) > 1:
            raise InputError(
                "Choose by one of: a trial, limits on gaps, the ratio or rates, a loss of accuracy."
            )

    def check(self, spec: MetricSpec) -> None:
        super().check(spec)
        find_references(spec.group_index, as_list(self.reference))


def select(study: Study, request: Request) -> Record:
    """The chosen trial's record, with what was confirmed about it."""
    request.check(study.spec)
    spec = spec_against(study, as_list(request.reference))
    if request.trial is None and not study.trials.front():
        raise NoModelFound(no_front(study))
    outcome: Record = UNCONFIRMED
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
    outcome = outcome | {"references": as_list(request.reference)}
    if not outcome["confirmed"] and number in (confirmed := study.confirmations):
        outcome = claim_of(confirmed[number])
    return described(study, study.records([number])[0], outcome, predecessor_of(study))


def records_of(study: Study, numbers: Sequence[int]) -> list[Record]:
    """These trials' records, each with what has been confirmed about it."""
    known = study.confirmations | {one["trial"]: one for one in [study.last_selection] if one}
    before = predecessor_of(study)
    return [
        described(study, one, claim_of(known.get(one["trial"], UNCONFIRMED)), before)
        for one in study.records(numbers)
    ]


def featured(study: Study) -> int | None:
    """The last trial that was selected, or else the knee; None where the study has no front."""
    return last["trial"] if (last := study.last_selection) else study.trials.landmarks().get("knee")


def _within_budget(study: Study, request: Request, spec: MetricSpec) -> tuple[int, Record]:
    trials, confidence = study.trials, request.confidence
    numbers = np.flatnonzero(trials.eligible)
    performance = -trials.costs()[numbers, 0]
    skips = request.skip_small_groups or not confidence
    constraints = Constraints(spec, request.limits, skips)
    asked = repr([sorted(request.limits.items()), confidence, sorted(spec.references), skips])
    key = hashlib.sha256(asked.encode()).hexdigest()[:16]
    if confidence:
        with suppress(OSError):  # The caller says so if the folder can't be written to.
            study.note_request(key)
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
        "skips_small_groups": skips,
        "requests": len({*study.requests, key}) if confidence else 0,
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
