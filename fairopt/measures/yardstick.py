"""Performance and gaps, for any number of groups, from confusion counts."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np

from fairopt.measures.counts import RATE_LABELS, Attribute, Layout, divide, rates

Measures = dict[str, np.ndarray]
OBJECTIVES = ("accuracy", "balanced_accuracy", "auc")
GAPS = ("dp", "eo", "eodds", "tpr", "fpr", "impact_ratio")
RATE_NAMES = {"dp": "selection", "tpr": "tpr", "fpr": "fpr"}
RATE_TITLES = {
    "selection": "selection rate",
    "tpr": "true-positive rate",
    "fpr": "false-positive rate",
}
TITLES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "auc": "AUC",
    "decision_rate": "Decision rate",
    "dp": "Selection-rate gap (dp)",
    "eo": "Equal-opportunity gap (eo)",
    "eodds": "Equalised-odds gap (eodds)",
    "tpr": "True-positive-rate gap (tpr)",
    "fpr": "False-positive-rate gap (fpr)",
    "impact_ratio": "Impact ratio",
} | {
    f"{rate}_{end}": f"{end.capitalize()} group's {title}"
    for rate, title in RATE_TITLES.items()
    for end in ("lowest", "highest")
}


@dataclass(frozen=True)
class Yardstick:
    """What the measures mean in one study.

    `favourable` is the label, 0 or 1, that a person would want. `too_small` lists, for each
    rate, the slots that have too few rows to count in its gap.
    """

    layout: Layout
    favourable: int = 1
    eo_rate: str = "tpr"
    eodds: str = "max"
    too_small: dict[str, list[int]] = field(default_factory=dict)

    def rates_behind(self, gap: str) -> list[str]:
        aliases = {"eo": [self.eo_rate], "eodds": ["tpr", "fpr"], "impact_ratio": ["dp"]}
        return aliases.get(gap, [gap])

    def searched_rates(self, gaps: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(rate for gap in gaps for rate in self.rates_behind(gap)))

    def worst_off(self, gap: str) -> list[str]:
        """The measures that hold the worst-off group's rate, for each rate behind a gap."""
        end = "lowest" if self.favourable else "highest"
        return [f"{RATE_NAMES[rate]}_{end}" for rate in self.rates_behind(gap)]

    def with_worst_off(self, names: Sequence[str]) -> list[str]:
        """These measures, with the worst-off group's rate after each gap."""
        after = [[name, *(self.worst_off(name) if name in GAPS else [])] for name in names]
        return list(dict.fromkeys(name for own in after for name in own))

    def compared(self, rate: str) -> list[np.ndarray]:
        """For each steering attribute, the slots whose `rate` is compared."""
        small = self.too_small.get(rate, [])
        kept = [
            np.array([slot for slot in self.layout.known(index).tolist() if slot not in small])
            for index in self.layout.steering
        ]
        return [slots for slots in kept if len(slots) > 1]

    def pair(self, rate: str) -> np.ndarray | None:
        """The two slots that a rate compares, if that is all that it compares."""
        compared = self.compared(rate)
        return compared[0] if [len(slots) for slots in compared] == [2] else None

    def measure(self, counts: np.ndarray) -> Measures:
        """Map (..., slots, 2, 2) counts to every measure but AUC; NaN means undefined."""
        overall = self.layout.overall(counts)
        correct = overall[..., 0, 0] + overall[..., 1, 1]
        gaps = {rate: self._gap(counts, rate) for rate in RATE_LABELS}
        combine = np.maximum if self.eodds == "max" else np.add
        measures = {
            "accuracy": divide(correct, overall.sum(axis=(-2, -1))),
            "balanced_accuracy": (rates(overall, "tpr") + rates(overall, "fpr", 0)) / 2,
            "decision_rate": rates(overall, "dp"),
            "dp": gaps["dp"],
            "eo": gaps[self.eo_rate],
            "eodds": combine(gaps["tpr"], gaps["fpr"]),
            "tpr": gaps["tpr"],
            "fpr": gaps["fpr"],
            "impact_ratio": self._impact_ratio(counts),
        }
        for gap in ("dp", "eo", "tpr", "fpr"):
            (rate,) = self.rates_behind(gap)
            if (pair := self.pair(rate)) is not None:
                by_group = rates(counts[..., pair, :, :], rate)
                measures[f"{gap}_signed"] = by_group[..., 0] - by_group[..., 1]
        for rate, name in RATE_NAMES.items():
            by_slot = rates(counts, rate)
            measures[f"{name}_lowest"] = self.extreme(np.min, by_slot, rate)
            measures[f"{name}_highest"] = self.extreme(np.max, by_slot, rate)
        return measures

    def extreme(self, pick: Any, by_slot: np.ndarray, rate: str) -> np.ndarray:
        """The least or the greatest of (..., slots) values, among the groups that are compared."""
        if not (compared := self.compared(rate)):
            return np.full(by_slot.shape[:-1], np.nan)
        return pick(by_slot[..., np.concatenate(compared)], axis=-1)

    def is_degenerate(self, counts: np.ndarray) -> np.ndarray:
        """Whether the rarer decision is less than a tenth as common as the rarer label."""
        overall = self.layout.overall(counts)
        return overall.sum(axis=-2).min(axis=-1) < 0.1 * overall.sum(axis=-1).min(axis=-1)

    def chance_level(self, counts: np.ndarray, objective: str) -> float:
        """What always predicting the majority label scores on one model's rows."""
        by_label = self.layout.overall(counts).sum(axis=-1)
        return float(by_label.max() / by_label.sum()) if objective == "accuracy" else 0.5

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        layout = Layout([Attribute(**entry) for entry in content["layout"]["attributes"]])
        return cls(**{**content, "layout": layout})

    def _gap(self, counts: np.ndarray, rate: str) -> np.ndarray:
        by_slot = rates(counts, rate)
        spans = [np.ptp(by_slot[..., slots], axis=-1) for slots in self.compared(rate)]
        return np.max(spans, axis=0) if spans else np.full(counts.shape[:-3], np.nan)

    def _impact_ratio(self, counts: np.ndarray) -> np.ndarray:
        favoured = rates(counts, "dp", self.favourable)
        ratios = [
            divide(favoured[..., slots].min(axis=-1), favoured[..., slots].max(axis=-1))
            for slots in self.compared("dp")
        ]
        return np.min(ratios, axis=0) if ratios else np.full(counts.shape[:-3], np.nan)


def unfairness(gap: str, values: Any) -> Any:
    """Put a gap on the scale where 0 is parity and more is worse. It is its own inverse."""
    return 1 - values if gap == "impact_ratio" else values


def costs(measures: Measures, objective: str, gaps: Sequence[str]) -> np.ndarray:
    """Stack the objective and the gaps as (..., 1 + gaps) values to minimise."""
    return np.stack([-measures[objective], *(unfairness(g, measures[g]) for g in gaps)], axis=-1)


def auc_of_histogram(histogram: np.ndarray) -> np.ndarray:
    """The AUC of (..., label, bins) counts whose bins rise with the score; ties count half."""
    negatives, positives = histogram[..., 0, :], histogram[..., 1, :]
    beaten = np.cumsum(negatives, axis=-1) - negatives / 2
    pairs = negatives.sum(axis=-1) * positives.sum(axis=-1)
    return divide((positives * beaten).sum(axis=-1), pairs)
