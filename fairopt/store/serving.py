"""Building the model that users ship from a stored trial."""

from collections.abc import Sequence

from fairopt.data.encoding import Encoder
from fairopt.data.labels import Labels
from fairopt.errors import InputError
from fairopt.files import under
from fairopt.model.base import Base
from fairopt.model.calibration import Calibration
from fairopt.model.scorer import Scorer
from fairopt.model.served import FairModel
from fairopt.store.study import Study


def models_of(study: Study, numbers: Sequence[int]) -> list[FairModel]:
    encoder = Encoder.from_json(study.about["encoder"])
    labels = Labels(**study.about["labels"])
    # Only the most accurate decision says yes at "more likely than not".
    is_majority_vote = study.trials.objective == "accuracy" and not study.config.decision_rate
    details = [study.details(number) for number in numbers]
    keys = {about["base"] for _, about in details if about["base"]}
    bases = {key: Base.unpack(*study.shelf.get(f"bases/{key}")) for key in keys}
    return [
        FairModel(
            encoder,
            Scorer.unpack(under("weights", arrays), about, bases.get(about["base"])),
            Calibration.fit(arrays["bins"], half_at_threshold=is_majority_vote),
            labels,
            {"study": study.name, **record, "confirmed": False, "bounds": {}},
        )
        for (arrays, about), record in zip(details, study.trials.records(numbers), strict=True)
    ]


def chosen_model(study: Study, trial: int) -> FairModel:
    (model,) = models_of(study, [trial])
    if model.card["degenerate"]:
        raise InputError(f"Trial {trial} is degenerate: it hardly ever gives one of the answers.")
    return model
