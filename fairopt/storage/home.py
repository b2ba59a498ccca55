"""The folder where studies live."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import ValidationError

from fairopt import files
from fairopt.config import check_name
from fairopt.errors import InputError, unknown
from fairopt.files import Arrays
from fairopt.storage.backends import FolderStorage
from fairopt.storage.metadata import STUDY_FORMAT, StudyMetadata
from fairopt.storage.study import Study

REPEAT = ".seed-"


class Home:
    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        chosen = path or os.environ.get("FAIROPT_HOME") or "mlruns"
        self.path = Path(chosen).expanduser().resolve()
        if self.path.is_file():
            raise InputError(f"The home {self.path} is a file; it has to be a folder.")

    def folder(self, name: str) -> Path:
        return self.path / "studies" / check_name(name)

    def names(self) -> list[str]:
        return sorted(path.name for path in (self.path / "studies").glob("[!.]*") if path.is_dir())

    def names_or_refuse(self) -> list[str]:
        if not self.names():
            raise InputError(f"There is no study in {self.path}. Start one with `fairopt run`.")
        return self.names()

    def check_exists(self, name: str) -> None:
        if not self.folder(name).is_dir():
            raise unknown("study", name, self.names_or_refuse())

    def open(self, name: str) -> Study:
        self.check_exists(name)
        path = self.folder(name) / "study.json"
        metadata = files.read_json(path)
        files.check_format(path, metadata, STUDY_FORMAT)
        try:
            return Study(name, StudyMetadata(**metadata), FolderStorage(self.folder(name)))
        except (KeyError, TypeError, ValidationError) as error:
            raise files.damaged(path, str(error).partition("\n")[0]) from error

    def repeats(self, name: str) -> list[str]:
        """The names of the studies that repeat this one with other seeds."""
        return [other for other in self.names() if other != name and self.experiment(other) == name]

    def experiment(self, name: str) -> str:
        """A study's own name or, for a repeat, that of the study that it repeats."""
        first, sign, _ = name.rpartition(REPEAT)
        with suppress(InputError):
            if sign and self.open(name).metadata.repeat_of == self.open(first).metadata.id:
                return first
        return name

    def open_with_trials(self, name: str) -> Study:
        study = self.open(name)
        if not len(study.trials):
            raise InputError(f"Study {name!r} has no trials yet. Run it again to continue it.")
        return study

    def create(self, name: str, metadata: StudyMetadata, rows: Arrays) -> Study:
        with files.replacing(self.folder(name)) as draft:
            FolderStorage(draft).put("rows", rows, {})
            files.write_json(draft / "study.json", metadata.model_dump(by_alias=True))
        return self.open(name)

    def delete(self, name: str) -> None:
        """Hidden first, so that an interruption leaves no half of a study."""
        hidden = self.folder(name).with_name(f"{files.UNFINISHED}deleted-{name}")
        files.remove(hidden)
        files.remove(self.folder(name).rename(hidden))

    def tidy(self, name: str) -> None:
        """Remove what a killed run left half written. Only the study's lock holder may."""
        for leftover in self.folder(name).glob(f"*/{files.UNFINISHED}*"):
            files.remove(leftover)

    @contextmanager
    def lock(self, name: str, wait: bool = False) -> Iterator[None]:
        """Be the only process that writes to a study. A process that dies lets go."""
        from filelock import FileLock, Timeout

        (self.path / "locks").mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / "locks" / f"{name}.lock", timeout=-1 if wait else 0)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(f"Study {name!r} is in use by another run. Wait for it.") from None
        try:
            yield
        finally:
            lock.release()
