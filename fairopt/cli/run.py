"""`run`: from a study file, a table or a built-in data set to a front."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fairopt.cli import options
from fairopt.cli.options import option, switch
from fairopt.cli.output import notify, say
from fairopt.errors import InputError, unknown

if TYPE_CHECKING:
    from fairopt.data.dataset import Dataset

Text = str | None
Texts = list[str] | None


def run(
    context: typer.Context,
    source: Annotated[
        str, typer.Argument(help="A study file (.toml), a table, or adult, bank, compas or german.")
    ],
    target: Annotated[Text, option("--target", "COL", "The column to predict.")] = None,
    positive: options.Positive = None,
    negative: Annotated[
        Texts, option("--negative", "VALUE", "A value that means no; other rows are left out.")
    ] = None,
    favourable: options.Favourable = None,
    sensitive: options.Sensitive = None,
    separately: Annotated[
        bool, switch("--separately", "Measure each sensitive column alone, not intersected.")
    ] = False,
    protected: Annotated[
        Texts, option("--protected", "COL", "Audited and never a feature, but not searched.")
    ] = None,
    drop: Annotated[Texts, option("--drop", "COL", "Leave a column out.")] = None,
    keep: Annotated[Texts, option("--keep", "COL", "Keep a column that was left out.")] = None,
    categorical: Annotated[Texts, option("--categorical", "COL", "Read as categories.")] = None,
    numeric: Annotated[Texts, option("--numeric", "COL", "Read as numbers.")] = None,
    weight: options.Weight = None,
    entity: options.Entity = None,
    split: Annotated[
        Text, option("--split", "COL", "Says train, validation or test for each row.")
    ] = None,
    incumbent: Annotated[
        Text,
        option("--incumbent", "COL", "The current system's decisions or scores: COL or COL=600.."),
    ] = None,
    sheet: options.Sheet = None,
    decimal: options.Decimal = None,
    dates: options.Dates = None,
    encoding: options.Encoding = None,
    missing: options.Missing = None,
    gaps: Annotated[
        Texts, option("--gap", "GAP", "dp (default), eo, eodds, tpr, fpr or impact_ratio.")
    ] = None,
    objective: Annotated[
        Text, option("--objective", "MEASURE", "accuracy, balanced_accuracy or auc.")
    ] = None,
    decision_rate: Annotated[
        float | None,
        option("--decision-rate", "R", "The fixed share that gets the positive label."),
    ] = None,
    methods: Annotated[
        Texts, option("--method", "METHOD", "mlp (default), another of docs/methods.md, or all.")
    ] = None,
    resample: Annotated[
        Text, option("--resample", "STEP", "smotenc or preferential, before the method.")
    ] = None,
    penalise: Annotated[
        bool, switch("--penalise", "Add the MLP's penalties to another neural method.")
    ] = False,
    sampler: Annotated[
        Text, option("--sampler", "NAME", "guided (default), grid, tpe, nsga2 or random.")
    ] = None,
    trials: Annotated[
        int | None, option("--trials", "N", "For each method. Default: 64, or 128 for more gaps.")
    ] = None,
    seed: Annotated[int | None, option("--seed", "S", "Default: 0.")] = None,
    name: Annotated[Text, option("--name", "NAME", "Default: the file's stem.")] = None,
    round_size: Annotated[
        int | None, option("--round-size", "N", "Trials asked for at once. Default: 32.")
    ] = None,
    workers: Annotated[int | None, option("--workers", "N", "Train in N local processes.")] = None,
    scheduler: Annotated[Text, option("--scheduler", "ADDRESS", "Train on a Dask cluster.")] = None,
    device: Annotated[str, option("--device", "DEVICE", "auto (default), cpu or cuda.")] = "auto",
    tracking_uri: options.TrackingUri = None,
    home: options.HomeOption = None,
) -> None:
    """Run a study, or continue it. An option that takes several values is repeated."""
    from fairopt.config import Machines, StudyConfig
    from fairopt.data.builtin import configure, load_table
    from fairopt.methods.registry import method_names
    from fairopt.reporting.connection import Destination
    from fairopt.search.opening import dataset_for
    from fairopt.store.home import Home

    flags = {
        key: value
        for key, value in context.params.items()
        if key in StudyConfig.model_fields and value not in (None, (), []) and value is not False
    }
    config = configure(settings_of(source) | flags)
    method_names(config.methods)
    machines = Machines.build({"workers": workers, "scheduler": scheduler, "device": device})
    studies = Home(home)
    destination = Destination.of(studies, tracking_uri)
    dataset = dataset_for(load_table(config), config, studies)
    _introduce(dataset)

    from fairopt.cli.progress import Narrator, NextSteps
    from fairopt.reporting.tracking import Tracker
    from fairopt.search.loop import run_study

    tracker = Tracker(destination, lambda notice: notify([notice]))
    with Narrator() as narrator:
        run_study(config, dataset, studies, [narrator, tracker, NextSteps(home)], machines)


def settings_of(source: str) -> dict[str, Any]:
    """The settings that the command's argument stands for."""
    from fairopt.config import name_from, read_study_file
    from fairopt.data.builtin import BUILT_IN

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
    labels, layout = dataset.labels, dataset.yardstick.layout
    sizes = f"{len(dataset.train):,} training, {len(dataset.validation):,} validation"
    if dataset.is_cross_fitted:
        sizes = f"{len(dataset.train):,} cross-fitted for training and validation"
    say(f"Rows: {sizes}, {len(dataset.test):,} test.")
    say(
        f"Target: {labels.target} = {labels.positive!r} against {labels.negative!r}; "
        f"{labels[labels.favourable]!r} is favourable."
    )
    for attribute in (layout.attributes[index] for index in layout.steering):
        say(f"Groups of {attribute.name}: {', '.join(attribute.groups)}.")
    for kind, title in (("number", "Numbers"), ("date", "Dates"), ("category", "Categories")):
        if names := [
            column.describe() for column in dataset.encoder.columns if column.kind == kind
        ]:
            say(f"{title}: {', '.join(names)}.")
    notify(dataset.notices)
