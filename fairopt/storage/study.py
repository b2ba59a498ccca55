"""A stored study. `docs/architecture.md` describes the format."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from fairopt.config import StudyConfig, build_config
from fairopt.errors import InputError
from fairopt.files import Arrays, Json, nested, under
from fairopt.metrics.estimates import RateEstimates
from fairopt.metrics.objectives import Cost
from fairopt.metrics.sample import Sample
from fairopt.metrics.spec import MetricSpec
from fairopt.metrics.wording import defined, with_ends
from fairopt.storage.backends import FolderStorage, Storage
from fairopt.storage.baseline import Baseline
from fairopt.storage.metadata import StudyMetadata
from fairopt.storage.trials import PARTS, Parameters, Record, Trials

ROW_ARRAYS = ("slots", "labels", "weights", "entities")


@dataclass(frozen=True)
class Plan:
    """A round's trials before they are run. `distributions` are Optuna's, as JSON.

    The first `enqueued` were given, and the sampler drew the rest. Format 1 doesn't say how many.
    """

    method: str
    objective: str
    parameters: list[Parameters]
    distributions: dict[str, str]
    penalty_weights: list[str]
    enqueued: int | None


@dataclass(frozen=True)
class Outcome:
    """All that is kept of one trial. A failed trial has NaN counts and no details."""

    counts: np.ndarray
    auc: np.ndarray
    cost: np.ndarray
    details: Arrays
    predictor: Json
    base: tuple[Arrays, Json] | None = None


class Study:
    """Rounds of trials are only ever added."""

    def __init__(self, name: str, metadata: StudyMetadata, storage: Storage) -> None:
        self.name, self.metadata, self.storage = name, metadata, storage
        self.config: StudyConfig = build_config(metadata.config | {"name": name})
        self.spec = MetricSpec.from_json(metadata.metric_spec, self.config.rates)
        self.notices: list[str] = list(metadata.notices)
        self.plans: list[Plan] = []
        self.estimator: object = None  # The user's own, if this process has it.
        self._round_of: list[str] = []
        self._estimates: dict[tuple[int, str], RateEstimates] = {}
        self.trials = Trials(
            self.spec,
            metadata.objective or self.config.objective or "accuracy",
            self.config.searched,
            self.config.levels,
            methods=[],
            parameters=[],
            counts=np.empty((0, len(PARTS), self.spec.group_index.size, 2, 2)),
            auc=np.empty((0, len(PARTS))),
            cost=np.empty((0, len(PARTS), 3)),
            levels_down=np.empty(0, bool),
            clear_cases_flipped=np.empty(0),
            row_worth={},
            penalty_weights={},
        )
        self._baselines: dict[str, Baseline] = {}
        # Read before the rounds, which a running study stores first.
        recorded = storage.get("progress/last")[1]["trials"] if storage.names("progress") else 0
        for bundle in storage.names("rounds"):
            if bundle != self._next_round:
                storage.get(self._next_round)  # Raises the error that names the missing file.
            arrays, stored = storage.get(bundle, ("counts", "auc", "cost", "effects"))
            if "effects/levels_down" not in arrays:  # Format 1 has only the decisions.
                arrays |= self._effects(storage.get(bundle)[0], stored["method"])
            self._take_in(arrays, stored)
        if len(self.trials) < recorded:
            storage.get(self._next_round)

    @property
    def folder(self) -> Path | None:
        return self.storage.folder if isinstance(self.storage, FolderStorage) else None

    @cached_property
    def samples(self) -> dict[str, Sample]:
        """The groups, labels, weights and entities of the `val` and the `test` rows."""
        arrays, _ = self.storage.get("rows")
        samples: dict[str, Sample] = {}
        for part in ("val", "test"):
            group_ids, labels, weights, entities = (arrays[f"{part}/{name}"] for name in ROW_ARRAYS)
            peers, costs = samples.get("val"), arrays.get(f"{part}/costs")
            samples[part] = Sample(self.spec, group_ids, labels, weights, entities, peers, costs)
        return samples

    def verify(self) -> None:
        """Read every stored array, so that damage is named before more work is built on it."""
        for group in ("rounds", "bases", "shap", "estimator"):
            for name in self.storage.names(group):
                self.storage.get(name)
        self.storage.get("rows")

    def add_round(self, plan: Plan, outcomes: list[Outcome], notices: list[str]) -> None:
        bases = {f"bases/{o.predictor['base']}": o.base for o in outcomes if o.base}
        for name in bases.keys() - self.storage.names("bases"):
            self.storage.put(name, *bases[name])
        arrays = {
            "counts": np.stack([outcome.counts for outcome in outcomes]),
            "auc": np.stack([outcome.auc for outcome in outcomes]),
        }
        if self.spec.mean_costs:
            arrays["cost"] = np.stack([outcome.cost for outcome in outcomes])
        for number, outcome in enumerate(outcomes, len(self.trials)):
            arrays |= nested(str(number), outcome.details)
        arrays |= self._effects(arrays, plan.method)
        metadata = asdict(plan) | {"scorers": [o.predictor for o in outcomes], "notices": notices}
        self.storage.put(self._next_round, arrays, metadata)
        self._take_in(arrays, metadata)
        self.storage.put("progress/last", {}, {"trials": len(self.trials)})

    @property
    def shortfall(self) -> list[str]:
        """A notice, if there are fewer trials than the study set out to run."""
        config, done = self.config, len(self.trials)
        planned = config.trials_per_method * len(config.methods)
        if done >= planned or config.sampler == "grid":
            return []
        return [
            f"Study {self.name!r} has {done:,} of its {planned:,} trials: it is still running, or "
            f"was interrupted, or {self._next_round}.safetensors is lost. Running it again goes on."
        ]

    def check_has_model(self, trial: int) -> None:
        if not 0 <= trial < len(self.trials):
            raise InputError(
                f"Study {self.name!r} has no trial {trial}; its trials run from 0 to "
                f"{len(self.trials) - 1}."
            )
        if self.trials.failed[trial]:
            raise InputError(f"Trial {trial} failed in training, so it has no model.")

    def details(self, trial: int, prefix: str = "") -> tuple[Arrays, Json]:
        """A trial's stored arrays that start with `prefix`, and the JSON about its predictor."""
        self.check_has_model(trial)
        bundle = self._round_of[trial]
        arrays, metadata = self.storage.get(bundle, [f"{trial}/{prefix}"])
        return under(str(trial), arrays), metadata["scorers"][trial - self._round_of.index(bundle)]

    def decisions(self, trial: int, part: str) -> np.ndarray:
        packed = self.details(trial, "decisions")[0][f"decisions/{part}"]
        return np.unpackbits(packed, count=len(self.samples[part].labels)).astype(bool)

    def estimates(self, numbers: Sequence[int], part: str = "test") -> RateEstimates:
        """The rates of these trials, none of which failed, with their effective sizes."""
        sample = self.samples[part]
        if sample.is_simple or not numbers:
            counts = self.trials.counts_on(part)[list(numbers)] / sample.weights[0]
            return RateEstimates.from_counts(self.spec, counts)
        for number in numbers:
            if (number, part) not in self._estimates:
                self._estimates[number, part] = sample.estimates(self.decisions(number, part))
        return RateEstimates.stack([self._estimates[number, part] for number in numbers])

    def records(self, numbers: Sequence[int] | None = None) -> list[Record]:
        """The trials' records, with a 95% interval for each test figure."""
        records = self.trials.records(numbers)
        fitted = [record["trial"] for record in records if not record["failed"]]
        found = self.estimates(fitted).intervals(self.trials.measures["test"]["auc"][fitted])
        if self.spec.mean_costs:
            found[Cost.name] = tuple(self.trials.cost[fitted, PARTS.index("test"), 1:].T)
        positions = {number: position for position, number in enumerate(fitted)}
        ends = {
            f"test_{name}_{end}": values.tolist()
            for name, both in found.items()
            for end, values in zip(("low", "high"), both, strict=True)
        }
        for record in records:
            position = positions.get(record["trial"])
            record |= {
                k: None if position is None else defined(v[position]) for k, v in ends.items()
            }
        return records

    @cached_property
    def incumbent_decisions(self) -> Arrays:
        return under("incumbent", self.storage.get("rows", ["incumbent"])[0])

    @cached_property
    def incumbent(self) -> Record | None:
        """The current system's figures, named as a trial's are."""
        if not self.config.incumbent:
            return None
        decisions = self.incumbent_decisions
        record: Record = {"trial": None, "method": "incumbent"}
        for part, sample in self.samples.items():
            measures = self.spec.measure(sample.counts(decisions[part]))
            record |= {f"{part}_{name}": defined(float(value)) for name, value in measures.items()}
        estimates = self.samples["test"].estimates(decisions["test"])
        for name, ends in estimates.intervals(np.array(np.nan)).items():
            record |= with_ends(f"test_{name}", [measures[name], *ends])
        if self.spec.mean_costs:
            record["val_cost"] = float(self.samples["val"].cost(decisions["val"])[0])
            record |= with_ends("test_cost", self.samples["test"].cost(decisions["test"]))
        return record

    @property
    def last_selection(self) -> Record | None:
        return self.storage.get("selections/last")[1] if self.storage.names("selections") else None

    def note_selection(self, record: Record) -> None:
        if (last := self.last_selection) and last["confirmed"]:
            self.storage.put(f"selections/{last['trial']:06}", {}, last)
        self.storage.put("selections/last", {}, record)

    @property
    def confirmations(self) -> dict[int, Record]:
        """By trial, the last that was confirmed about it."""
        records = (self.storage.get(name)[1] for name in self.storage.names("selections"))
        return {record["trial"]: record for record in records if record["confirmed"]}

    @property
    def requests(self) -> list[str]:
        """A key for each different request that the test rows have answered, yes or no."""
        return [name.removeprefix("requests/") for name in self.storage.names("requests")]

    def note_request(self, key: str) -> None:
        self.storage.put(f"requests/{key}", {}, {})

    def keep_estimator(self, estimator: object, description: Json) -> None:
        self.estimator = estimator
        self.storage.put("estimator/own", {}, description)

    @cached_property
    def estimator_description(self) -> Json | None:
        return self.storage.get("estimator/own")[1] if self.storage.names("estimator") else None

    @property
    def source(self) -> str:
        return Path(self.config.data).name if self.config.data else "a table passed from Python"

    def add_explanation(self, trial: int, summary: Arrays) -> None:
        self.storage.put(f"shap/{trial:06}", summary, {})

    def explanation(self, trial: int) -> Arrays | None:
        """If stored, by column: a trial's SHAP `importance`, its correction's `leaning`, and each
        constrained attribute's `proxy` strength. Format 1 has only the first.
        """
        name = f"shap/{trial:06}"
        return self.storage.get(name)[0] if name in self.storage.names("shap") else None

    @property
    def columns(self) -> list[str]:
        """Those that a model reads, which the score of the user's own estimator is not."""
        names = [column["name"] for column in self.metadata.encoder["columns"]]
        return names[:-1] if self.storage.names("estimator") else names

    @property
    def _next_round(self) -> str:
        return f"rounds/{len(self.trials):06}"

    def _effects(self, arrays: Arrays, method: str) -> Arrays:
        """What the next round's trials do to the decisions of their method's unpenalised model."""
        numbers = range(len(self.trials), len(self.trials) + len(arrays["counts"]))
        details = [under(str(number), arrays) for number in numbers]
        if method not in self._baselines:
            first = details[0]
            if method in self.trials.methods:
                number = self.trials.methods.index(method)
                first = {} if self.trials.failed[number] else self.details(number)[0]
            self._baselines[method] = Baseline(self.samples["val"], self.config.searched, first)
        effects = self._baselines[method].effects(details)
        if not len(self.trials):
            effects |= nested("row_worth", self._baselines[method].row_worth())
        return nested("effects", effects)

    def _take_in(self, arrays: Arrays, metadata: Json) -> None:
        size = len(metadata["parameters"])
        self._round_of += [self._next_round] * size
        # In format 1, only their names tell which parameters are penalty weights.
        weights = [name for name in metadata["parameters"][0] if name.startswith("lambda_")]
        stored: Json = {"penalty_weights": weights, "enqueued": None} | metadata
        self.plans.append(plan := Plan(*(stored[field.name] for field in fields(Plan))))
        self.notices += metadata["notices"]
        self.trials = replace(
            self.trials,
            objective=metadata["objective"],
            methods=self.trials.methods + [metadata["method"]] * size,
            parameters=self.trials.parameters + metadata["parameters"],
            counts=np.concatenate([self.trials.counts, arrays["counts"]]),
            auc=np.concatenate([self.trials.auc, arrays["auc"]]),
            cost=np.concatenate(
                [self.trials.cost, arrays.get("cost", np.full((size, len(PARTS), 3), np.nan))]
            ),
            levels_down=np.append(self.trials.levels_down, arrays["effects/levels_down"]),
            clear_cases_flipped=np.append(
                self.trials.clear_cases_flipped, arrays["effects/clear_cases_flipped"]
            ),
            penalty_weights=self.trials.penalty_weights | {plan.method: plan.penalty_weights},
            row_worth=self.trials.row_worth or under("effects/row_worth", arrays),
        )
