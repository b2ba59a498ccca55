"""What common words for outcomes say about which one a person would want."""

import re

from fairopt.config import Value
from fairopt.data.labels import Labels
from fairopt.data.text import YES_AND_NO, header_key, value_key

_WANTED = re.compile(
    r"(approve|accept|admit|admitt|grant|hire|select|shortlist|promote|pass|offer|graduate|retain)"
    r"(e?d)?|good|success(ful)?|eligible|qualified|(re)?paid|fully paid"
)
_UNWANTED = re.compile(
    r"den(y|ied)|(reject|decline|refuse|fail|default)(e?d)?|bad|failure|drop ?out|fraud"
    r"|ineligible|unqualified|unsuccessful|charged off|delinquent"
)
_ADVERSE_TARGET = re.compile(
    r"default|attrition|drop ?out|recid|fraud|delinquen|reoffen|rearrest|denied|declined|rejected"
)
# Each word with its usual opposites, which all sort on one side of it.
_OPPOSITES = dict(YES_AND_NO) | {
    "approved": "denied",
    "approve": "deny",
    "accepted": "rejected",
    "accept": "reject",
    "admitted": "rejected",
    "good": "bad",
    "pass": "fail",
    "passed": "failed",
    "positive": "negative",
    "high": "low",
    ">50k": "<=50k",
}
_OPPOSITES |= {no: yes for yes, no in _OPPOSITES.items()}


def wanted_of(first: Value, second: Value) -> Value | None:
    """The favourable one of two labels, where their words tell."""
    votes = [_goodness(value_key(word)) for word in (first, second)]
    return None if votes[0] == votes[1] else first if votes[0] > votes[1] else second


def opposite_of(word: Value) -> str | None:
    return _OPPOSITES.get(value_key(word))


def doubt_about(labels: Labels) -> list[str]:
    """A notice, where the positive label is taken as favourable though its words say otherwise."""
    name = header_key(labels.target)
    is_adverse = _ADVERSE_TARGET.search(name) and not re.search(r"\b(no|not|non)\b", name)
    is_yes = value_key(labels.positive) in {"1", *(yes for yes, _ in YES_AND_NO)}
    if wanted_of(labels.negative, labels.positive) == labels.negative or (is_adverse and is_yes):
        return [
            f"{labels.target} = {labels.positive!r} is taken as the outcome that a person would "
            f"want, though it reads as adverse. If it is, say --favourable {labels.negative!r}"
        ]
    return []


def _goodness(key: str) -> int:
    if key.startswith("not "):
        return -_goodness(key[4:])
    return bool(_WANTED.fullmatch(key)) - bool(_UNWANTED.fullmatch(key))
