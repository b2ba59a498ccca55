"""The article gives shapes and no numbers, so each claim gets a rule that a shape can fail."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.stats import spearmanr

from fairopt.papers.covariance.experiment import CLASSIFIERS, Curve
from fairopt.papers.verdicts import Spread, Verdict

Replicates = Sequence[dict[str, Curve]]
_LEVEL = 0.005


def judge(replicates: Replicates) -> Iterator[Verdict]:
    def mean(method: str, figure: Callable[[Curve], float]) -> Spread:
        return Spread.of(figure(curves[method]) for curves in replicates)

    for classifier in CLASSIFIERS:
        bound, necessity = f"covariance-{classifier}", f"necessity-{classifier}"
        for method, claim, sign, figure in (
            (bound, "loss rises as the bound falls", -1, lambda c: _rank(c.parameter, c.loss)),
            (bound, "p% rises as the bound falls", -1, lambda c: _rank(c.parameter, c.p_rule)),
            (necessity, "accuracy falls as γ rises", -1, lambda c: _rank(c.parameter, c.accuracy)),
            (necessity, "p% rises as γ rises", 1, lambda c: _rank(c.parameter, c.p_rule)),
        ):
            found = mean(method, figure)
            rule = f"rank correlation beyond {0.7 * sign:+.1f}"
            yield Verdict(f"{classifier}: {claim}", rule, f"{found:+.2f}", sign * found.mean > 0.7)
        at_zero = mean(bound, lambda curve: curve.p_rule[0])
        claim = f"{classifier}: p% nears 100 at no covariance"
        yield Verdict(claim, "80 or more", f"{at_zero:.0f}", at_zero.mean >= 80)
    level, ahead = (
        Spread.of(_lead(curves["covariance-logistic"], curves[rival]) for curves in replicates)
        for rival in ("prejudice-remover", "preferential-sampling")
    )
    rule = f"accuracy at equal p% within {_LEVEL}"
    yield Verdict(
        "level with the prejudice remover", rule, f"{level:+.4f}", abs(level.mean) <= _LEVEL
    )
    rule = "higher accuracy at equal p%"
    yield Verdict("ahead of preferential sampling", rule, f"{ahead:+.4f}", ahead.mean > 0)


def _rank(x: np.ndarray, y: np.ndarray) -> float:
    return float(spearmanr(x, y).statistic) if np.ptp(y) else 0.0


def _lead(ours: Curve, theirs: Curve) -> float:
    """The mean difference in accuracy over the p% that both curves reach."""
    p_rules = np.arange(101.0)
    return Spread.of(ours.accuracy_at(p_rules) - theirs.accuracy_at(p_rules)).mean
