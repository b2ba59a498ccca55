"""Building the model that users ship from a stored trial."""

from collections.abc import Sequence

from fairopt.data.encoding import Encoder
from fairopt.data.labels import Labels
from fairopt.files import under
from fairopt.measures.objectives import OBJECTIVES
from fairopt.model.base import Base
from fairopt.model.calibration import Calibration
from fairopt.model.scorer import Scorer
from fairopt.model.served import FairModel
from fairopt.store.selection import Request, select
from fairopt.store.study import Study
from fairopt.store.trials import Record


def models_of(study: Study, numbers: Sequence[int]) -> list[FairModel]:
    """These trials' models, with nothing confirmed about them."""
    unconfirmed: Record = {"confirmed": False, "bounds": {}}
    return _models(study, [record | unconfirmed for record in study.records(numbers)])


def chosen_model(study: Study, request: Request) -> FairModel:
    return _models(study, [select(study, request)])[0]


def calibration_of(study: Study, trial: int) -> Calibration:
    details = study.details(trial)[0]
    if "calibration" in details:
        return Calibration(*details["calibration"].tolist())
    return Calibration.fit(details["bins"], details["edges"])


def scorers_of(study: Study, numbers: Sequence[int]) -> list[Scorer]:
    details = [study.details(number, "weights") for number in numbers]
    keys = {about["base"] for _, about in details if about["base"]}
    bases = {key: Base.unpack(*study.shelf.get(f"bases/{key}")) for key in keys}
    return [
        Scorer.unpack(under("weights", arrays), about, bases.get(about["base"]))
        for arrays, about in details
    ]


def _models(study: Study, records: list[Record]) -> list[FairModel]:
    encoder, labels = Encoder.from_json(study.metadata.encoder), Labels(**study.metadata.labels)
    scorers = scorers_of(study, [record["trial"] for record in records])
    yardstick = study.yardstick
    shown = yardstick.with_worst_off([*OBJECTIVES, "decision_rate", *yardstick.gaps])
    origin = {
        "study": study.name,
        "predicts": f"{labels.target} = {labels.positive!r}",
        "attributes": [attribute.name for attribute in study.yardstick.layout.attributes],
        "fingerprint": study.metadata.fingerprint,
        "shown": {name: yardstick.titles[name] for name in shown},
    }
    return [
        FairModel(encoder, scorer, calibration_of(study, record["trial"]), labels, record | origin)
        for scorer, record in zip(scorers, records, strict=True)
    ]
