"""Starting a study, or checking that a stored one is the same study before continuing it."""

import platform
import uuid
from dataclasses import asdict, replace
from datetime import UTC, datetime
from importlib.metadata import version

import numpy as np

from fairopt.config import StudyConfig, build_config
from fairopt.data.dataset import Dataset, Scorer, StoredReading, prepare
from fairopt.data.encoding import Encoder
from fairopt.data.table import Table
from fairopt.errors import InputError
from fairopt.files import Arrays, Json, nested
from fairopt.progress import progress
from fairopt.storage.backends import MemoryStorage
from fairopt.storage.home import REPEAT, Home
from fairopt.storage.metadata import StudyMetadata
from fairopt.storage.study import ROW_ARRAYS, Study
from fairopt.version import __version__


def repeats_of(config: StudyConfig) -> list[StudyConfig]:
    """The study itself, then one for each further seed."""
    seeds = range(config.seed + 1, config.seed + config.repeats)
    changes = [{"name": f"{config.name}{REPEAT}{n}", "seed": n, "repeats": 1} for n in seeds]
    return [config, *(build_config(config.model_dump() | change) for change in changes)]


@progress("Reading the columns")
def dataset_for(
    table: Table, config: StudyConfig, home: Home | None, scorer: Scorer | None = None
) -> Dataset:
    """The rows of a new study or, where one of this name is stored, divided as its own were."""
    if home and home.folder(config.name).exists():
        study = home.open(config.name)
        if len(study.trials) and not study.config.differences(config):
            return dataset_of(study, table, config, scorer)
    return prepare(table, config, None, scorer)


def dataset_of(
    study: Study, table: Table, config: StudyConfig, scorer: Scorer | None = None
) -> Dataset:
    """A study keeps its split, objective and encoding, whatever the defaults have become."""
    own: Json = {"cross_fit": not study.metadata.sizes["train"]}
    if len(study.trials):
        own["objective"] = study.trials.objective
    rate = study.metadata.decision_rate or config.fixed_rate
    own |= {} if rate else {"decision_rate": "free"}
    encoder = Encoder.from_json(study.metadata.encoder)
    stored = StoredReading(encoder, study.metadata.left_out, study.spec.group_index)
    return replace(
        prepare(table, config.model_copy(update=own), stored, scorer), decision_rate=rate
    )


def open_study(
    config: StudyConfig, dataset: Dataset, home: Home | None, repeat_of: str | None = None
) -> Study:
    if home is None:
        storage = MemoryStorage({"rows": (_rows(dataset), {})})
        return Study(config.name, _metadata(config, dataset, repeat_of), storage)
    if home.folder(config.name).exists() and not len(home.open(config.name).trials):
        home.delete(config.name)  # It holds no work, so it need not keep its name from this one.
    if not home.folder(config.name).exists():
        return home.create(config.name, _metadata(config, dataset, repeat_of), _rows(dataset))
    study = home.open(config.name)
    if differences := study.config.differences(config) or data_differences(study, dataset):
        raise InputError(
            f"Study {config.name!r} exists with other data or settings: {'; '.join(differences)}. "
            "Give the new study another --name."
        )
    study.config = config
    home.tidy(config.name)
    study.verify()
    return study


def data_differences(study: Study, dataset: Dataset) -> list[str]:
    before, now = sum(study.metadata.sizes.values()), sum(_sizes(dataset).values())
    if changed := sorted(
        set(dataset.encoder.names) ^ {one["name"] for one in study.metadata.encoder["columns"]}
    ):
        return [f"the features differ in {', '.join(map(repr, changed))}"]
    if before != now:
        return [f"the data had {before:,} rows and now has {now:,}"]
    if dataset.fingerprint() != study.metadata.fingerprint:
        scores = " or the estimator's scores," if dataset.scorer else ""
        return [f"the data's values,{scores} or the order of its rows or columns, have changed"]
    return []


def _sizes(dataset: Dataset) -> dict[str, int]:
    train = 0 if dataset.is_cross_fitted else len(dataset.train)
    return {"train": train, "val": len(dataset.validation), "test": len(dataset.test)}


def _metadata(config: StudyConfig, dataset: Dataset, repeat_of: str | None) -> StudyMetadata:
    libraries = ("numpy", "torch", "pytorch-lightning", "optuna")
    return StudyMetadata(
        id=uuid.uuid4().hex,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        versions={"fairopt": __version__, "python": platform.python_version()}
        | {name: version(name) for name in libraries},
        config=config.model_dump(mode="json"),
        fingerprint=dataset.fingerprint(),
        sizes=_sizes(dataset),
        objective=dataset.objective,
        notices=dataset.notices,
        left_out=dataset.left_out,
        labels=asdict(dataset.labels),
        metric_spec=dataset.spec.to_json(),
        encoder=dataset.encoder.to_json(),
        repeat_of=repeat_of,
        decision_rate=dataset.decision_rate,
    )


def _rows(dataset: Dataset) -> Arrays:
    arrays = nested("incumbent", dataset.incumbent)
    for part, rows in (("val", dataset.validation), ("test", dataset.test)):
        own = rows.group_ids, rows.labels, rows.weights, rows.entities.astype(np.int64)
        arrays |= nested(part, dict(zip(ROW_ARRAYS, own, strict=True)))
        if (costs := rows.as_sample(dataset.spec).costs) is not None:
            arrays[f"{part}/costs"] = costs
    return arrays
