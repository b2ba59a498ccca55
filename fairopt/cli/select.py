"""`select`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from fairopt.cli import options
from fairopt.cli.options import option, switch
from fairopt.cli.output import command, notify, say, show, show_json
from fairopt.config import assignments
from fairopt.errors import InputError, NoModelFound, listing
from fairopt.metrics.wording import with_interval


def select(
    name: options.StudyName,
    out: Annotated[Path, option("--out", "MODEL_DIR", "The new folder to save the model in.")],
    trial: Annotated[int | None, option("--trial", "N", "Take this trial, unconfirmed.")] = None,
    max_gap: Annotated[
        list[str] | None, option("--max-gap", "GAP=LIMIT", "Such as dp=0.05. Can be repeated.")
    ] = None,
    min_ratio: Annotated[
        float | None, option("--min-ratio", "R", "The least impact ratio, such as 0.8.")
    ] = None,
    floor: Annotated[list[str] | None, options.flag_of("floor")] = None,
    ceiling: Annotated[list[str] | None, options.flag_of("ceiling")] = None,
    max_accuracy_loss: Annotated[
        float | None,
        option(
            "--max-accuracy-loss",
            "L",
            "The fairest within this of the incumbent or unpenalised model.",
        ),
    ] = None,
    confidence: Annotated[
        float, option("--confidence", "C", "Default: 0.95. With 0, the pick is unconfirmed.")
    ] = 0.95,
    reference: options.Reference = None,
    skip_small_groups: Annotated[
        bool, switch("--skip-small-groups", "Confirm nothing for groups too small to measure.")
    ] = False,
    as_json: options.AsJson = False,
    home: options.HomeOption = None,
) -> None:
    """Choose one of a study's models, confirm its gaps on the test rows, and save it."""
    from fairopt.cli.front import show_trials
    from fairopt.model.card import confirmation_text
    from fairopt.selection.models import chosen_model
    from fairopt.selection.picking import Request
    from fairopt.storage.home import Home

    limits = _limits(max_gap, "--max-gap", "dp=0.05")
    levels = _limits(floor, "--floor", "tpr=0.6", max), _limits(ceiling, "--ceiling", "fpr=0.1")
    request = Request(
        trial,
        limits,
        min_ratio,
        max_accuracy_loss,
        confidence,
        reference,
        skip_small_groups,
        *levels,
    )
    if not request.limits and (trial, max_accuracy_loss) == (None, None):
        raise InputError(
            "Choose by --max-gap, --min-ratio, --floor, --ceiling, --max-accuracy-loss or --trial."
        )
    study = Home(home).open_with_trials(name)
    notify(study.shortfall)
    try:
        model = chosen_model(study, request)
    except NoModelFound as outcome:
        if as_json:
            show_json({"confirmed": False, "nearest": outcome.nearest, "message": str(outcome)})
        raise
    model.save(out)
    try:
        study.note_selection(model.card)
    except OSError:
        notify(["The study's folder can't be written to, so `report` won't know of this choice."])
    for warning in model.card["warnings"]:
        say(f"Warning: {warning}")
    if as_json:
        show_json(model.card)
        return
    unsearched = [gap for gap in request.limits if gap not in study.trials.gaps]
    show_trials(study, [model.card["trial"]], unsearched)
    for group in model.card["against_reference"]:
        ratio = with_interval(group, "impact_ratio", "")
        show(f"{group['group']} against {group['against']}: impact ratio {ratio}")
    show(confirmation_text(model.card))
    show(f"Saved to {out}. Next: {command('report', name, home=home)}")


def _limits(
    texts: list[str] | None, flag: str, example: str, tighter: Callable[..., float] = min
) -> dict[str, float]:
    """Of two limits on one measure, the tighter counts."""
    try:
        pairs = [(name, float(number)) for name, number in assignments(texts, example)]
    except ValueError:
        raise InputError(
            f"{flag} takes a name and its limit, such as {example}; got {listing(texts or [])}."
        ) from None
    return {name: tighter(limit for other, limit in pairs if other == name) for name, _ in pairs}
