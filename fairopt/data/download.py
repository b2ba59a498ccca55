"""Data sets that can't be bundled: read from `FAIROPT_DATA`, or downloaded once and cached."""

import hashlib
import io
import os
import urllib.request
import zipfile
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

import pandas as pd
from platformdirs import user_cache_path

from fairopt.errors import InputError
from fairopt.files import replacing


@dataclass(frozen=True)
class Download:
    """Only `columns` are cached, since a publisher's file may hold people's names."""

    file_name: str
    address: str
    sha256: str
    separator: str = ","
    columns: list[str] | None = None

    def load(self) -> pd.DataFrame:
        folder = os.environ.get("FAIROPT_DATA")
        if folder and (Path(folder) / self.file_name).is_file():
            return self._parse((Path(folder) / self.file_name).read_bytes())
        cached = user_cache_path("fairopt") / f"{self.sha256[:12]}-{self.file_name}"
        if not cached.is_file():
            frame = self._parse(self._fetch(folder))
            with replacing(cached) as draft:
                frame.to_csv(draft, sep=self.separator, index=False)
        return self._parse(cached.read_bytes())

    def _parse(self, content: bytes) -> pd.DataFrame:
        try:
            frame = pd.read_csv(io.BytesIO(content), sep=self.separator, usecols=self.columns)
        except ValueError as error:
            raise InputError(f"{self.file_name} is not the published file: {error}") from None
        return frame[self.columns] if self.columns else frame

    def _fetch(self, folder: str | None) -> bytes:
        try:
            with urllib.request.urlopen(self.address, timeout=30) as response:
                content = _unpacked(response.read(), self.file_name)
            if hashlib.sha256(content).hexdigest() != self.sha256:
                raise ValueError("its checksum differs from the published file's")
        except (OSError, ValueError, HTTPException, zipfile.BadZipFile) as error:
            place = (
                f"{folder}, which FAIROPT_DATA names"
                if folder
                else "a folder, and set FAIROPT_DATA to it"
            )
            raise InputError(
                f"Could not download {self.address} ({error}). Put {self.file_name} in {place}."
            ) from None
        return content


def _unpacked(content: bytes, file_name: str, depth: int = 2) -> bytes:
    """The file itself, or the one of that name within nested archives; empty if there is none."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return content
    archive = zipfile.ZipFile(io.BytesIO(content))
    for name in archive.namelist():
        if Path(name).name == file_name:
            return archive.read(name)
        if (
            depth
            and name.endswith(".zip")
            and (found := _unpacked(archive.read(name), file_name, depth - 1))
        ):
            return found
    return b""
