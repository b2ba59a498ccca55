"""What `study.json` says about a study. It never changes once the study exists."""

from pydantic import AliasChoices, BaseModel, Field

from fairopt.files import Json

STUDY_FORMAT = 2


class StudyMetadata(BaseModel, frozen=True):
    """`sizes` are the numbers of rows in each part, with none for `train` if cross-fitted.

    `repeat_of` is the id of the study that this one repeats with another seed. `decision_rate` is
    the stated one, or the incumbent's that the models keep.
    """

    format: int = STUDY_FORMAT
    id: str
    created: str
    versions: dict[str, str]
    config: Json
    fingerprint: str
    sizes: dict[str, int]
    objective: str | None = None
    notices: list[str]
    left_out: dict[str, str]
    labels: Json
    metric_spec: Json = Field(
        validation_alias=AliasChoices("yardstick", "metric_spec"), serialization_alias="yardstick"
    )
    encoder: Json
    repeat_of: str | None = None
    decision_rate: float | None = None
