"""`list`."""

from typing import TYPE_CHECKING, Any

from fairopt.cli.options import AsJson, HomeOption
from fairopt.cli.output import say, show_json, show_table
from fairopt.errors import InputError

if TYPE_CHECKING:
    from fairopt.storage.study import Study


def list_studies(home: HomeOption = None, as_json: AsJson = False) -> None:
    """List the studies."""
    from fairopt.storage.home import Home

    studies = Home(home)
    entries, problems = [], []
    for name in studies.names():
        try:
            entries.append(_entry(studies.open(name)))
        except InputError as problem:
            problems.append(str(problem))
    if as_json:
        show_json(entries)
    elif entries:
        rows = [[" ".join(v) if isinstance(v, list) else v for v in e.values()] for e in entries]
        show_table(list(entries[0]), rows, left=(0, 3, 4, 5, 6, 7))
    elif not problems:
        say(f"There is no study in {studies.path}. Try: fairopt run adult")
    if problems:
        raise InputError(" ".join(problems))


def _entry(study: "Study") -> dict[str, Any]:
    return {
        "name": study.name,
        "trials": len(study.trials),
        "front": len(study.trials.front()) if len(study.trials) else 0,
        "objective": study.trials.objective,
        "gaps": study.config.searched,
        "sensitive": study.config.sensitive,
        "methods": study.config.methods,
        "created": study.metadata.created,
    }
