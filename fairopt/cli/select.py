"""`select`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from fairopt.cli import options
from fairopt.cli.front import show_trials
from fairopt.cli.options import option, switch
from fairopt.cli.output import command, notify, say, show, show_json
from fairopt.cli.report import explain_from_the_table
from fairopt.errors import InputError, NoModelFound
from fairopt.metrics.wording import with_interval

if TYPE_CHECKING:
    from fairopt.storage.study import Study
    from fairopt.tracking.background import Background
    from fairopt.tracking.connection import Destination


def select(
    name: options.StudyName,
    out: Annotated[Path, option("--out", "MODEL_DIR", "The new folder to save the model in.")],
    trial: Annotated[int | None, option("--trial", "N", "Take this trial, unconfirmed.")] = None,
    max_gap: options.MaxGap = None,
    min_ratio: options.MinRatio = None,
    floor: options.Floor = None,
    ceiling: options.Ceiling = None,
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
    register: Annotated[
        str | None, option("--register", "NAME", "Make it a version of this registered model.")
    ] = None,
    tracking_uri: options.TrackingUri = None,
    as_json: options.AsJson = False,
    home: options.HomeOption = None,
) -> None:
    """Choose one of a study's models, confirm its gaps on the test rows, save it and publish it."""
    from fairopt.model.served import check_new_folder
    from fairopt.selection.models import chosen_model
    from fairopt.selection.picking import Request
    from fairopt.storage.home import Home
    from fairopt.tracking.background import in_background
    from fairopt.tracking.connection import Destination

    request = Request(
        **options.stated_limits(max_gap, min_ratio, floor, ceiling),
        trial=trial,
        max_accuracy_loss=max_accuracy_loss,
        confidence=confidence,
        reference=reference,
        skip_small_groups=skip_small_groups,
    )
    if not request.limits and (trial, max_accuracy_loss) == (None, None):
        raise InputError(
            "Choose by --max-gap, --min-ratio, --floor, --ceiling, --max-accuracy-loss or --trial."
        )
    destination = Destination.of(Home(home), tracking_uri)
    study = destination.home.open_with_trials(name)
    check_new_folder(out)
    notify(study.shortfall)
    try:
        model = chosen_model(study, request)
    except NoModelFound as outcome:
        if as_json:
            show_json({"confirmed": False, "nearest": outcome.nearest, "message": str(outcome)})
        if study.confirmations:  # What MLflow says of them counts the requests.
            _publish(study, destination, None)
        raise
    model.save(out)
    for warning in model.card["warnings"]:
        say(f"Warning: {warning}")
    if as_json:
        show_json(model.card)
    else:
        _show_choice(study, model.card)
        show(f"Saved to {out}. Next: {command('report', name, home=home)}")
    try:
        study.note_selection(model.card)
    except OSError:
        if register is not None:
            raise
        notify(["The study's folder can't be written to, so `report` won't know of this choice."])
        return
    with in_background(destination) if register is None else nullcontext() as background:
        explain_from_the_table(study, [model.card["trial"]])
        _publish(study, destination, register, background)


def _show_choice(study: "Study", card: dict[str, Any]) -> None:
    from fairopt.model.card import confirmation_text

    unsearched = [gap for gap in card.get("limits", {}) if gap not in study.trials.gaps]
    show_trials(study, [card["trial"]], unsearched)
    for group in card["against_reference"]:
        ratio = with_interval(group, "impact_ratio", "")
        show(f"{group['group']} against {group['against']}: impact ratio {ratio}")
    show("\n".join([*card["summary"], confirmation_text(card)]))


def _publish(
    study: "Study",
    destination: "Destination",
    register: str | None,
    background: "Background | None" = None,
) -> None:
    from fairopt.tracking.tracker import publish_selection

    if line := publish_selection(
        study, destination, register, lambda notice: notify([notice]), background
    ):
        say(line)
