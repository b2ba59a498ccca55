"""Files that are written whole or not at all, and that say so when they are damaged."""

import json
import os
import shutil
import uuid
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from fairopt.errors import InputError

Arrays = dict[str, np.ndarray]
Json = dict[str, Any]
UNFINISHED = ".unfinished-"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft path for a file or folder, which becomes `path` once it is complete."""
    if path.is_symlink():
        path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{UNFINISHED}{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        if path.is_file():  # Others may never read more of it than they could before.
            draft.touch(0o600)
        yield draft
        if draft.is_file():
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            if path.is_file():
                shutil.copymode(path, draft)
        elif path.is_dir():
            path.rmdir()  # Only an empty folder goes, which Windows won't replace.
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        remove(draft)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Json) -> None:
    write_text(path, json.dumps(content, indent=1, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Json:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError, FileNotFoundError) as error:
        raise damaged(path, error) from error


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray], metadata: Json) -> None:
    write_bytes(path, stored_arrays(arrays, metadata))


def stored_arrays(arrays: Mapping[str, np.ndarray], metadata: Json) -> bytes:
    """Arrays as safetensors, with JSON about them and a checksum for each part."""
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    text = json.dumps(metadata, default=_refuse)
    checksums = {name: _checksum(array) for name, array in contiguous.items()}
    header = json.dumps({"about": text, "crc": zlib.crc32(text.encode()), "arrays": checksums})
    return save(contiguous, {"fairopt": header})


def read_arrays(path: Path, prefixes: Iterable[str] = ("",)) -> tuple[Arrays, Json]:
    """Load the arrays whose names start with one of `prefixes`, and the JSON about them."""
    starts = tuple(prefixes)
    try:
        with safe_open(path, framework="numpy") as file:
            header = json.loads(file.metadata()["fairopt"])
            names = [name for name in header["arrays"] if name.startswith(starts)]
            arrays = {name: file.get_tensor(name) for name in names}
        if zlib.crc32(header["about"].encode()) != header["crc"] or any(
            _checksum(array) != header["arrays"][name] for name, array in arrays.items()
        ):
            raise ValueError("its checksum differs")
        return arrays, json.loads(header["about"])
    except (SafetensorError, ValueError, KeyError, TypeError, FileNotFoundError) as error:
        raise damaged(path, error) from error


def nested(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    """Undo `nested`."""
    start = f"{prefix}/"
    return {name[len(start) :]: array for name, array in arrays.items() if name.startswith(start)}


def not_ours(path: Path) -> InputError:
    return InputError(f"{path} exists, and fairopt did not write it. --force replaces it.")


def damaged(path: Path, cause: object) -> InputError:
    state = f"is damaged ({cause})" if path.exists() else "is missing"
    return InputError(f"{path} {state}. Restore it from a copy.")


def check_format(path: Path, content: Json, supported: int) -> None:
    found = content.get("format")
    if not isinstance(found, int):
        raise damaged(path, "it states no format version")
    if found > supported:
        raise InputError(
            f"{path} has format version {found}, and this fairopt reads up to version "
            f"{supported}. Upgrade fairopt to open it."
        )


def _refuse(value: Any) -> None:
    raise value.refusal() if hasattr(value, "refusal") else TypeError(f"{value!r} is no JSON.")


def _checksum(array: np.ndarray) -> int:
    return zlib.crc32(array.tobytes())
