"""`front`, and the table of trials that other commands print too."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from fairopt.cli.options import AsJson, HomeOption, StudyName, switch
from fairopt.cli.output import notify, say, show, show_file, show_json, show_table
from fairopt.errors import InputError
from fairopt.metrics.wording import ENDINGS

if TYPE_CHECKING:
    from fairopt.storage.study import Study


def front(
    name: StudyName,
    everything: Annotated[bool, switch("--all", "Show every trial, not only the front.")] = False,
    as_json: AsJson = False,
    as_csv: Annotated[bool, switch("--csv", "Print CSV.")] = False,
    home: HomeOption = None,
) -> None:
    """Show a study's front: the trials that no other beats on the validation rows."""
    from fairopt.spreadsheet import csv_text
    from fairopt.storage.home import Home

    if as_json and as_csv:
        raise InputError("Choose one of --json and --csv.")
    study = Home(home).open_with_trials(name)
    notify(study.shortfall)
    numbers = range(len(study.trials)) if everything else study.trials.front()
    if as_json:
        show_json(study.records(numbers))
    elif as_csv:
        show_file(csv_text(study.records(numbers)))
    else:
        show_trials(study, numbers)


def show_trials(study: "Study", numbers: Sequence[int], more: Sequence[str] = ()) -> None:
    from fairopt.storage.summary import no_front, roles

    trials, named = study.trials, roles(study)
    if not trials.front():
        say(no_front(study))
    measures = [trials.objective, *trials.gaps, *more]
    parameters = ["method"] if len(trials.firsts) > 1 else list(trials.parameters[0])
    on_test = [*study.spec.with_worst_off(measures), "decision_rate"]
    rows = []
    for record in [*study.records(numbers), *filter(None, [study.incumbent])]:
        marks = [
            f.replace("_", " ") for f in ("degenerate", "levels_down", "failed") if record.get(f)
        ]
        state = marks or ([] if record.get("on_front", True) else ["off the front"])
        role = "incumbent" if record["trial"] is None else named.get(record["trial"])
        settings = [f"{v:.3g}" if isinstance(v := record.get(p), float) else v for p in parameters]
        figures = [record[f"val_{name}"] for name in measures]
        figures += [_with_margin(record, name, name in measures) for name in on_test]
        rows.append([record["trial"], *settings, *figures, ", ".join(filter(None, [role, *state]))])
    # A gap that is named after its rate could be taken for that rate.
    rates = {rate.name for rate in study.spec.rates}
    headings = {name: f"{name} gap" if name in rates else name for name in on_test}
    header = ["trial", *parameters, *(f"val_{headings[name]}" for name in measures)]
    is_worst_off = {n: n.endswith(("_lowest", "_highest")) and n not in measures for n in on_test}
    header += [name if is_worst_off[name] else f"test_{headings[name]}" for name in on_test]
    show_table([*header, ""], rows, left=[len(header)])
    if worst_off := " and ".join(name for name in on_test if is_worst_off[name]):
        show(f"{worst_off}: the worst-off group's rate on the test rows.")
    show("± reaches the farther end of the 95% interval.\n")


def _with_margin(record: dict[str, Any], name: str, is_searched: bool) -> str | None:
    value, low, high = (record[f"test_{name}{ending}"] for ending in ENDINGS)
    if value is None or low is None or high is None:
        return None
    if name.endswith(("_lowest", "_highest")) and not is_searched:
        return f"{value:.3f}"
    return f"{value:.3f} ±{max(value - low, high - value):.3f}"
