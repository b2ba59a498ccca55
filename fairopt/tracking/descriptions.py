"""Names, descriptions and links that show a newcomer to MLflow what a study found."""

import json
import re
import zlib
from collections.abc import Iterable
from urllib.parse import urlencode

from fairopt.model.card import confirmation_text
from fairopt.selection.picking import featured, records_of
from fairopt.selection.statement import headline, requests_since
from fairopt.storage.study import Study
from fairopt.storage.summary import no_front
from fairopt.storage.trials import Record

_LONGEST = 4900  # MLflow keeps 5,000 characters of a description.
_VIEW, _TRAINING_VIEW = "front", {"workflowType": "machine_learning"}


def run_name(study: Study, record: Record, role: str) -> str:
    """The runs table shows little but names, so these carry the role and the validation figures."""
    state = next((m for m in ("failed", "degenerate", "levels_down") if record[m]), "").replace(
        "_", " "
    )
    state = role or ("front" if record["on_front"] else state)
    values = {name: record[f"val_{name}"] for name in (study.trials.objective, *study.trials.gaps)}
    figures = " ".join(f"{name} {value:.3f}" for name, value in values.items() if value is not None)
    return " · ".join(filter(None, [f"trial {record['trial']}", state, figures]))[:250]


def model_description(record: Record, more: Iterable[str] = ()) -> str:
    """`record` has its statements. Each is a paragraph of Markdown."""
    return _signed(_statements(record, more))


def is_ours(description: str) -> bool:
    """Whether it may be replaced: it is empty, or as fairopt wrote it."""
    return not description or description == _signed(description.rpartition("\n\n")[0])


def study_description(study: Study, experiment: str, run: str, is_running: bool) -> str:
    links = " · ".join(
        f"[{title}]({path[1:]})" for title, path in pages_of(experiment, run).items()
    )
    if is_running:
        state = (
            f"The study has {len(study.trials):,} trials so far. Its plots and models come last."
        )
        return _signed(f"{state} See {links.partition(' · ')[0]}.")
    if (trial := featured(study)) is None:
        return _signed(_markdown([no_front(study)]))
    record = records_of(study, [trial])[0]
    opening = f"{_markdown([headline(study, trial)])} See {links}."
    return _signed(f"{opening}\n\n{_statements(record, requests_since(study, record))}")


def front_view(study: Study) -> tuple[str, str]:
    """The experiment's tag that saves a view of the runs table: the front, with its figures."""
    trials = study.trials
    shown = [
        f"metrics.`{part}_{name}`"
        for part in ("val", "test")
        for name in (trials.objective, *trials.gaps)
    ]
    view = {
        "searchFilter": "tags.on_front = 'true'",
        "orderByKey": f"metrics.`val_{trials.gaps[0]}`",
        "orderByAsc": True,
        "selectedColumns": [*shown, "tags.`role`", "tags.`chosen`", "tags.`confirmed`"],
    }
    return f"mlflow.sharedViewState.{_VIEW}", json.dumps(view)


def pages_of(experiment: str, run: str) -> dict[str, str]:
    """Where MLflow's interface shows the study, in its model-training view."""
    runs, front = f"/#/experiments/{experiment}/runs", {"viewStateShareKey": _VIEW}
    pages = {"the front's trials": f"{runs}?{urlencode(front | _TRAINING_VIEW)}"}
    for title, file in (("the plots", "front.png"), ("the report", "report.html")):
        pages[title] = f"{runs}/{run}/artifacts/{file}?{urlencode(_TRAINING_VIEW)}"
    return pages


def _statements(record: Record, more: Iterable[str]) -> str:
    first, *rest = record["summary"]
    return _markdown([confirmation_text(record), *more, first, *record["warnings"], *rest])


def _signed(text: str) -> str:
    """With a checksum that Markdown doesn't show, which tells whether a user has edited it."""
    return f"{text[:_LONGEST]}\n\n[fairopt]: #{zlib.crc32(text[:_LONGEST].encode())}"


def _markdown(sentences: Iterable[str]) -> str:
    """A group's name may hold anything, and stays text."""
    text = "\n\n".join(" ".join(sentence.split()) for sentence in sentences)
    return re.sub(
        r"[<>&`*\[\]\\~|#@]|(?<![a-z])_|_(?![a-z])|:(?=//)|(?<=www)\.",
        lambda sign: f"&#{ord(sign[0])};",
        text,
    )
