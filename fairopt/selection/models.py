"""Building the model that users ship from a stored trial."""

from collections.abc import Sequence
from dataclasses import replace

from fairopt.data.encoding import Encoder
from fairopt.data.labels import Labels
from fairopt.files import under
from fairopt.metrics.counts import EACH_VALUE
from fairopt.model.base import Base
from fairopt.model.calibration import Calibration
from fairopt.model.checking import RULE_KEYS
from fairopt.model.own_model import OwnModel
from fairopt.model.predictor import Predictor
from fairopt.model.served import FairModel
from fairopt.selection.picking import Request, records_of, select
from fairopt.selection.statement import UNCONFIRMED
from fairopt.storage.study import Study
from fairopt.storage.trials import Record


def models_of(
    study: Study, numbers: Sequence[int], with_statements: bool = True
) -> list[FairModel]:
    """These trials' models. Without their statements they are quicker to build."""
    bare = [record | UNCONFIRMED for record in study.records(numbers)]
    return _models(study, records_of(study, numbers) if with_statements else bare)


def chosen_model(study: Study, request: Request) -> FairModel:
    return _models(study, [select(study, request)])[0]


def own_model_of(study: Study) -> OwnModel | None:
    stored = study.estimator_description
    return replace(OwnModel.from_json(stored), estimator=study.estimator) if stored else None


def calibration_of(study: Study, trial: int) -> Calibration:
    details = study.details(trial)[0]
    if "calibration" in details:
        return Calibration(*details["calibration"].tolist())
    return Calibration.fit(details["bins"], details["edges"])


def predictors_of(study: Study, numbers: Sequence[int]) -> list[Predictor]:
    details = [study.details(number, "weights") for number in numbers]
    keys = {metadata["base"] for _, metadata in details if metadata["base"]}
    bases = {key: Base.unpack(*study.storage.get(f"bases/{key}")) for key in keys}
    return [
        Predictor.unpack(under("weights", arrays), metadata, bases.get(metadata["base"]))
        for arrays, metadata in details
    ]


def _models(study: Study, records: list[Record]) -> list[FairModel]:
    encoder, labels = Encoder.from_json(study.metadata.encoder), Labels(**study.metadata.labels)
    predictors = predictors_of(study, [record["trial"] for record in records])
    shown = study.spec.with_worst_off(
        [*study.spec.objectives, "decision_rate", *study.spec.disparities, *study.config.levels]
    )
    origin = {
        "study": study.name,
        "predicts": f"{labels.target} = {labels.positive!r}",
        "attributes": [
            attribute.name
            for attribute in study.spec.group_index.attributes
            if not attribute.name.endswith(EACH_VALUE)
        ],
        "fingerprint": study.metadata.fingerprint,
        "shown": {name: study.spec.titles[name] for name in shown},
    }
    own, settings = own_model_of(study), study.config.model_dump(mode="json", include=RULE_KEYS)
    rules = {"settings": settings, "spec": study.spec.to_json()}
    return [
        FairModel(
            encoder,
            predictor,
            calibration_of(study, record["trial"]),
            labels,
            record | origin,
            study.details(record["trial"], "accepted")[0].get("accepted"),
            own,
            rules,
        )
        for predictor, record in zip(predictors, records, strict=True)
    ]
