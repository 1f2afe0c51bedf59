"""The container of model files and stream state: a zip of JSON and arrays, never pickle."""

import json
import math
import zipfile
import zlib
from collections.abc import Callable, Mapping
from io import BytesIO
from typing import Any, TypeVar

import numpy as np

from tefd_bayes._shared.errors import InputError
from tefd_bayes._shared.files import PathLike, atomic_write

FORMAT_VERSION = 2
MAX_UNPACKED_BYTES = 2**30

State = dict[str, Any]
Restored = TypeVar("Restored")

_MANIFEST = "manifest.json"
_ARRAY_KEY = "$array"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    AttributeError,
    EOFError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)


def write_archive(path: PathLike, kind: str, state: State) -> None:
    """Write `state`, a nest of JSON values and NumPy arrays; equal states give equal bytes."""
    members: dict[str, bytes] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise InputError(f"A {type(value).__name__} cannot be saved as data.")
        name, buffer = f"{len(members)}.npy", BytesIO()
        np.save(buffer, value, allow_pickle=False)
        members[name] = buffer.getvalue()
        return {_ARRAY_KEY: name}

    manifest = {"format": FORMAT_VERSION, "kind": kind, "state": state}
    members[_MANIFEST] = json.dumps(manifest, default=set_aside).encode()
    _check_size(path, sum(map(len, members.values())))
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)


def read_archive(path: PathLike, restorers: Mapping[str, Callable[[State], Restored]]) -> Restored:
    """Read a file, and rebuild its content with the restorer for its kind."""
    with open(path, "rb") as file:  # noqa: PTH123
        try:
            with zipfile.ZipFile(file) as archive:
                _check_size(path, sum(member.file_size for member in archive.infolist()))
                manifest = _read_manifest(archive)
            if manifest["format"] > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {manifest['format']}, and this release reads up "
                    f"to {FORMAT_VERSION}. Upgrade tefd_bayes."
                )
            if manifest["kind"] not in restorers:
                raise InputError(
                    f"{path} holds a {manifest['kind']}, not a {' or '.join(restorers)}."
                )
            return restorers[manifest["kind"]](manifest["state"])
        except InputError:
            raise
        except (*_DAMAGE, OSError) as error:
            raise InputError(f"{path} is damaged, or is no tefd_bayes file: {error}") from error


def _read_manifest(archive: zipfile.ZipFile) -> State:
    unread = set(archive.namelist())

    def put_back(entry: State) -> Any:
        if entry.keys() != {_ARRAY_KEY}:
            return entry
        unread.remove(entry[_ARRAY_KEY])  # read once each, so that the size limit holds
        return _read_array(archive.read(entry[_ARRAY_KEY]))

    return json.loads(archive.read(_MANIFEST), object_hook=put_back)


def _read_array(content: bytes) -> np.ndarray:
    buffer = BytesIO(content)
    np.lib.format.read_magic(buffer)
    shape, _, dtype = np.lib.format.read_array_header_1_0(buffer)
    if math.prod(shape) * dtype.itemsize > len(content):  # NumPy would allocate it first
        raise ValueError("an array is shorter than its header says")
    return np.load(BytesIO(content), allow_pickle=False)


def _check_size(path: PathLike, n_bytes: int) -> None:
    if n_bytes > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{path} unpacks to {n_bytes:,} bytes; the limit is {MAX_UNPACKED_BYTES:,}."
        )
