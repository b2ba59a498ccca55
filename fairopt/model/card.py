"""The short card that goes with a saved model."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from fairopt.data.columns import Column
from fairopt.metrics.counts import GroupIndex
from fairopt.metrics.spec import MetricSpec
from fairopt.metrics.wording import limits_text, with_interval
from fairopt.model.own_model import OwnModel


def confirmation_text(card: Mapping[str, Any], beside_intervals: bool = True) -> str:
    if not card["confirmed"]:
        return "Unconfirmed: no bound on this model's gaps has been confirmed."
    against = f", each group against {card['reference']}" if card["reference"] else ""
    sentences = [
        f"Confirmed at {100 * card['confidence']:g}% confidence on the test rows: "
        f"{limits_text(card['limits'])}{against}. Bounds: {limits_text(card['bounds'])}."
    ]
    if skipped := ", ".join(map(repr, card["groups_not_covered"])):
        sentences.append(f"Nothing is confirmed for {skipped}.")
    if beside_intervals and (
        beyond := [
            name for name, limit in card["limits"].items() if _reaches_past(card, name, limit)
        ]
    ):
        is_other = card.get("has_own_references") or skipped
        why = "also makes other comparisons, and " if is_other else ""
        sentences.append(
            f"The interval shown for {' and '.join(beyond)} reaches past the limit, since it "
            f"{why}is two-sided at 95%, and a bound is one-sided."
        )
    if requests := card.get("requests"):
        more = (
            " different requests, and the confidence covers each alone"
            if requests > 1
            else " request"
        )
        sentences.append(f"With this one, these test rows had answered {requests}{more}.")
    return " ".join(sentences)


def _reaches_past(card: Mapping[str, Any], name: str, limit: float) -> bool:
    low, high = (card[f"test_{name}_{end}"] for end in ("low", "high"))
    return low is not None and (high > limit if card["bounds"][name] <= limit else low < limit)


def rule_lines(columns: list[Column], own: OwnModel | None) -> Iterator[str]:
    """What the model starts from, and the rules that each of its decisions follows."""
    score = next((column for column in columns if column.is_base_score), None)
    if score:
        yield f"Starts from: {f'your own {own.kind}' if own else f'the score in {score.name}'}."
    for direction, moves in ((1, "falls"), (-1, "rises")):
        if names := [column.name for column in columns if column.direction == direction]:
            yield f"The score never {moves} as any of these rises: {', '.join(names)}."
    if score and not own and any(column.direction for column in columns):
        yield (
            f"That promise is about the correction, with {score.name} held fixed. The score also "
            f"never moves against {score.name}, so it holds for the whole model if yours keeps it."
        )
    if names := [column.name for column in columns if column.is_held and column is not score]:
        yield f"The correction sees these only through the base: {', '.join(names)}."


def card_lines(
    card: Mapping[str, Any], columns: list[str], threshold: float, rules: Iterable[str]
) -> Iterator[str]:
    yield f"Trial {card['trial']} ({card['method']}) of the study {card['study']!r}"
    yield ""
    yield f"Predicts: {card['predicts']}, where the score is above {threshold:.3f}."
    yield f"Reads: {', '.join(columns)}."
    yield from rules
    yield f"Measured by: {', '.join(card['attributes'])}. The model reads none of these."
    yield f"Data fingerprint: {card['fingerprint']}"
    yield ""
    yield confirmation_text(card)
    yield from card.get("summary", [])
    yield ""
    yield "On the test rows, with 95% intervals:"
    for name, title in card.get("shown", MetricSpec(GroupIndex([])).titles).items():
        if f"test_{name}" in card:
            yield f"  {title}: {with_interval(card, name)}"
    yield ""
    yield from card.get("warnings", [])
    yield (
        "These figures hold for new people only if they are like those in the study's table. "
        "They are evidence, and no statement of legal compliance."
    )
