"""Where a study keeps its named bundles of arrays: in a folder, or in memory."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from fairopt import files
from fairopt.files import Arrays, Json


@dataclass
class FolderStorage:
    folder: Path

    def put(self, name: str, arrays: Arrays, metadata: Json) -> None:
        files.write_arrays(self.path(name), arrays, metadata)

    def get(self, name: str, prefixes: Iterable[str] = ("",)) -> tuple[Arrays, Json]:
        """A bundle's JSON, and at least those of its arrays that start with `prefixes`."""
        return files.read_arrays(self.path(name), prefixes)

    def names(self, group: str) -> list[str]:
        """The sorted names of the bundles called `group`/something."""
        paths = (self.folder / group).glob("[!.]*.safetensors")
        return sorted(f"{group}/{path.stem}" for path in paths)

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.safetensors"


@dataclass
class MemoryStorage:
    bundles: dict[str, tuple[Arrays, Json]] = field(default_factory=dict)

    def put(self, name: str, arrays: Arrays, metadata: Json) -> None:
        self.bundles[name] = (arrays, metadata)

    def get(self, name: str, prefixes: Iterable[str] = ("",)) -> tuple[Arrays, Json]:
        return self.bundles[name]

    def names(self, group: str) -> list[str]:
        return sorted(name for name in self.bundles if name.startswith(f"{group}/"))


Storage = FolderStorage | MemoryStorage
