"""Data sets that can't be bundled: read from `FAIROPT_DATA`, or downloaded once and cached."""

import os
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from fairopt.errors import InputError
from fairopt.files import replacing

_NO_FOLDER = "a folder, and set FAIROPT_DATA to it"


@dataclass(frozen=True)
class Download:
    """Only `columns` are cached, since a publisher's file may hold people's names."""

    file_name: str
    address: str
    sha256: str
    separator: str = ","
    columns: list[str] | None = None

    def load(self) -> pd.DataFrame:
        import pooch

        folder = os.environ.get("FAIROPT_DATA")
        if folder and (Path(folder) / self.file_name).is_file():
            return self._parse(Path(folder) / self.file_name)
        cached = pooch.os_cache("fairopt") / f"{self.sha256[:12]}-{self.file_name}"
        if not cached.is_file():
            with tempfile.TemporaryDirectory() as scratch:
                frame = self._parse(self._fetch(scratch, folder))
            with replacing(cached) as draft:
                frame.to_csv(draft, sep=self.separator, index=False)
        return self._parse(cached)

    def _parse(self, path: Path) -> pd.DataFrame:
        try:
            frame = pd.read_csv(path, sep=self.separator, usecols=self.columns)
        except ValueError as error:
            raise InputError(f"{self.file_name} is not the published file: {error}") from None
        return frame[self.columns] if self.columns else frame

    def _fetch(self, scratch: str, folder: str | None) -> Path:
        import pooch

        try:
            files = [pooch.retrieve(self.address, None, self.file_name, scratch)]
            for file in files:  # An archive's members join the list, and may be archives too.
                if zipfile.is_zipfile(file):
                    files += pooch.Unzip()(file, "download", None)
                elif pooch.file_hash(file) == self.sha256:
                    return Path(file)
            raise ValueError("its checksum differs from the published file's")
        except (OSError, ValueError, zipfile.BadZipFile) as error:
            place = f"{folder}, which FAIROPT_DATA names" if folder else _NO_FOLDER
            raise InputError(
                f"Could not download {self.address} ({error}). Put {self.file_name} in {place}."
            ) from None
