"""`run`: from a study file, a table or a built-in data set to a front."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fairopt.cli import options
from fairopt.cli.options import option
from fairopt.cli.output import command, notify, say, show
from fairopt.config import Machines, name_from, read_study_file
from fairopt.errors import InputError, unknown

if TYPE_CHECKING:
    from fairopt.data.dataset import Dataset
    from fairopt.storage.study import Study


@options.with_settings
def run(
    source: Annotated[
        str, typer.Argument(help="A study file (.toml), a table, or adult, bank, compas or german.")
    ],
    workers: Annotated[int | None, option("--workers", "N", "Train in N local processes.")] = None,
    scheduler: Annotated[
        str | None, option("--scheduler", "ADDRESS", "Train on a Dask cluster.")
    ] = None,
    device: Annotated[str, option("--device", "DEVICE", "auto (default), cpu or cuda.")] = "auto",
    tracking_uri: options.TrackingUri = None,
    home: options.HomeOption = None,
    **settings: Any,
) -> None:
    """Run a study, or continue it. An option that takes several values is repeated."""
    from fairopt.io.builtin import configure, load_table
    from fairopt.methods.registry import find_methods
    from fairopt.search.opening import dataset_for, repeats_of
    from fairopt.storage.home import Home
    from fairopt.tracking.background import in_background
    from fairopt.tracking.connection import Destination

    flags = {key: value for key, value in settings.items() if value not in (None, [])}
    config = configure(settings_of(source) | flags)
    find_methods(config)
    machines = Machines.build({"workers": workers, "scheduler": scheduler, "device": device})
    studies = Home(home)
    destination, table, first = Destination.of(studies, tracking_uri), load_table(config), None
    with ExitStack() as stack:
        for own in repeats_of(config):
            dataset = dataset_for(table, own, studies)
            if first is None:
                _introduce(dataset)
                background = stack.enter_context(in_background(destination))

            from fairopt.cli.progress import Narrator
            from fairopt.search.explaining import Explainer
            from fairopt.search.loop import run_study
            from fairopt.tracking.tracker import Tracker

            tracker = Tracker(destination, lambda notice: notify([notice]), background)
            observers = [Narrator(), background, Explainer(), tracker]
            study = run_study(own, dataset, studies, observers, machines, repeat_of=first)
            first = first or study
    assert first
    _show_next_steps(first, home)


def _show_next_steps(study: "Study", home: Path | None) -> None:
    name, gaps = study.name, study.spec.gaps
    limits = {gap: gaps[gap].usual_limit for gap in study.config.gaps[:1]} | study.config.levels
    budget = " ".join(gaps[gap].flag(limit) for gap, limit in limits.items()).split()
    steps = {
        "browse the study in MLflow": ["ui"],
        "the whole front": ["front", name],
        "confirm and save a model": ["select", name, *budget, "--out", "model"],
        "what it does to each group": ["report", name],
    } | ({"the mean front of the repeats": ["compare", name]} if study.config.repeats > 1 else {})
    lines = {purpose: command(*words, home=home) for purpose, words in steps.items()}
    show("Next:")
    for purpose, line in lines.items():
        show(f"  {line.ljust(max(map(len, lines.values())))}  # {purpose}")


def settings_of(source: str) -> dict[str, Any]:
    """The settings that the command's argument stands for."""
    from fairopt.io.builtin import BUILT_IN

    path = Path(source).expanduser()
    if source in BUILT_IN and not path.is_file():
        return {"name": source, "data": source}
    if not path.is_file():
        if not path.suffix and len(path.parts) == 1:
            raise unknown("file or built-in data set", source, BUILT_IN)
        neighbours = [str(other) for other in path.parent.glob("*.*")]
        raise (
            unknown("file", source, neighbours)
            if neighbours
            else InputError(f"There is no file {source}.")
        )
    if path.suffix.lower() != ".toml":
        return {"name": name_from(path), "data": str(path.resolve())}
    settings = {"name": name_from(path)} | read_study_file(path)
    if isinstance(data := settings.get("data"), str) and data not in BUILT_IN:
        settings["data"] = str((path.parent / Path(data).expanduser()).resolve())
    return settings


def _introduce(dataset: "Dataset") -> None:
    labels, group_index = dataset.labels, dataset.spec.group_index
    sizes = f"{len(dataset.train):,} training, {len(dataset.validation):,} validation"
    if dataset.is_cross_fitted:
        sizes = f"{len(dataset.train):,} cross-fitted for training and validation"
    say(f"Rows: {sizes}, {len(dataset.test):,} test.")
    say(
        f"Target: {labels.target} = {labels.positive!r} against {labels.negative!r}; "
        f"{labels[labels.favourable]!r} is favourable."
    )
    for attribute in (group_index.attributes[index] for index in group_index.constrained):
        say(f"Groups of {attribute.name}: {', '.join(attribute.groups)}.")
    for kind, title in (("number", "Numbers"), ("date", "Dates"), ("category", "Categories")):
        if names := [
            column.describe() for column in dataset.encoder.columns if column.kind == kind
        ]:
            say(f"{title}: {', '.join(names)}.")
    notify(dataset.notices)
