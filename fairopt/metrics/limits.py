"""The limits that a user states, to select a model by or to check one against."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real

from fairopt.errors import InputError, unknown
from fairopt.metrics.gaps import IMPACT_RATIO, level_limits
from fairopt.metrics.spec import MetricSpec


@dataclass(frozen=True)
class Limits:
    max_gap: Mapping[str, float] | None = None
    min_ratio: float | None = None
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
        for name, share in self.limits.items():
            check_share(name, share)

    @property
    def limits(self) -> dict[str, float]:
        """By the names of their measures."""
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


def check_share(name: str, share: float) -> None:
    if not isinstance(share, Real) or not 0 <= share <= 1:
        raise InputError(
            f"The limit on {name} is a share from 0 to 1, such as 0.05; got {share!r}."
        )
