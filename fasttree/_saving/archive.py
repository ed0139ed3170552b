"""The model file: an uncompressed ZIP of a JSON header, NumPy arrays and their checksum."""

import errno
import hashlib
import io
import json
import math
import os
import re
import shutil
import uuid
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from fasttree._saving.errors import check_version, require
from fasttree._saving.literals import from_json, to_json

HEADER, DIGEST = "model.json", "sha256"
MAX_HEADER_BYTES = 2**29
MAX_MEMBERS = 60_000

_END_BYTES = 22  # of the record that closes a ZIP file

# NumPy's own parser would take dtypes of any kind, and some crash it.
_ARRAY_HEADER = re.compile(
    rb"\x93NUMPY\x01\x00..\{'descr': '(\|[biu]1|<[iuf][248]|(?:<U|\|S)[1-9]\d{0,7}"
    rb"|<[mM]8\[(?:[1-9]\d{0,3})?(?:[YMWDhms]|[munpfa]s)\])', "
    rb"'fortran_order': False, 'shape': \(((?:\d{1,15},? ?){1,3})\), \} *\n",
    re.DOTALL,
)


def write_file(content: bytes, path: str | os.PathLike[str]) -> None:
    """Replace the file in one step, so that any failure leaves the old one whole."""
    target = Path(path).resolve()  # a link keeps pointing at the model
    if target.exists() and not target.is_file():
        raise ValueError(
            f"{os.fspath(path)!r} is not a regular file. Pass the path of a file to write."
        )
    temporary = target.with_name(f".fasttree-{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                _copy_access(target, temporary)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        temporary.unlink(missing_ok=True)


def _copy_access(target: Path, temporary: Path) -> None:
    """Give the new file the old one's owner, group, mode and access control list."""
    old, new = target.stat(), temporary.stat()
    if old.st_uid != new.st_uid:
        with suppress(PermissionError):  # only root may give a file away
            shutil.chown(temporary, user=old.st_uid)
    if old.st_gid != new.st_gid:
        try:
            shutil.chown(temporary, group=old.st_gid)
        except PermissionError:
            if (old.st_mode >> 3 ^ old.st_mode) & 0o7:  # the group has rights of its own
                message = "Cannot keep the group of the existing file, so save under another name"
                raise PermissionError(errno.EPERM, message) from None
    shutil.copystat(target, temporary)


def write_stream(content: bytes, file: IO[bytes]) -> None:
    """Write all the content and flush it.

    An unbuffered file may accept only a part of a write. A buffered file may fail only when it is
    flushed.
    """
    remaining: Any = content
    while len(remaining):
        n_written: int | None = file.write(remaining)
        if n_written is None and not isinstance(file, io.RawIOBase):
            break  # a file-like object whose write returns no count
        if not n_written:
            raise OSError(errno.EIO, "The file accepted only part of the model")
        remaining = memoryview(remaining)[n_written:]
    if hasattr(file, "flush"):
        file.flush()


def to_bytes(state: dict[str, Any]) -> bytes:
    arrays: dict[str, NDArray[Any]] = {}
    header = json.dumps(to_json(state, arrays), allow_nan=False).encode()
    if len(header) > MAX_HEADER_BYTES or len(arrays) + 2 > MAX_MEMBERS:
        raise ValueError(
            "This model has too many feature names, categories or outputs to save. The limits are "
            f"{MAX_HEADER_BYTES:,} bytes of text and {MAX_MEMBERS:,} arrays. Use pickle."
        )
    return join_members(
        {HEADER: header} | {name: _array_bytes(each) for name, each in arrays.items()}
    )


def _array_bytes(array: NDArray[Any]) -> bytes:
    file = io.BytesIO()
    np.save(file, np.ascontiguousarray(array, array.dtype.newbyteorder("<")), allow_pickle=False)
    return file.getvalue()


def join_members(members: Mapping[str, bytes]) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in {**members, DIGEST: _digest(members)}.items():
            entry = zipfile.ZipInfo(name)  # dated 1980, so equal models give equal files
            entry.create_system, entry.external_attr = 3, 0o644 << 16
            archive.writestr(entry, content)
    return file.getvalue()


def read_stream(file: IO[bytes]) -> Any:
    """Read the state from an untrusted file. No member can unpack to more than the file's size."""
    members = _read_members(file)
    digest = members.pop(DIGEST, None)
    check_version(json.loads(members[HEADER]))  # first: a newer format may differ in anything
    require(digest == _digest(members), "its contents do not match their checksum")
    return from_json(members.pop(HEADER), lambda name: _read_array(members.pop(name)))


def _read_members(file: IO[bytes]) -> dict[str, bytes]:
    magic = file.read(4)
    require(magic, "it is empty")
    require(magic == b"PK\x03\x04", "it was not written by fasttree.save")
    size = file.seek(0, os.SEEK_END)
    file.seek(max(size - _END_BYTES, 0))
    require(file.read(4) == b"PK\x05\x06", "it is truncated, or has something added at the end")
    with zipfile.ZipFile(file) as archive:
        entries = archive.infolist()
        require(HEADER in archive.namelist(), "it was not written by fasttree.save")
        require(
            all(entry.compress_type == zipfile.ZIP_STORED for entry in entries),
            "it has been repacked with compression",
        )
        require(
            len(entries) <= MAX_MEMBERS
            and archive.getinfo(HEADER).file_size <= MAX_HEADER_BYTES
            and sum(max(entry.file_size, entry.compress_size) for entry in entries) <= size,
            "its parts are too many or too large",
        )
        return {entry.filename: archive.read(entry) for entry in entries}


def _read_array(content: bytes) -> NDArray[Any]:
    header = _ARRAY_HEADER.match(content)
    require(header, "an array is of a type that models do not have")
    assert header is not None
    dtype = np.dtype(header[1].decode())
    shape = tuple(map(int, header[2].replace(b",", b" ").split()))
    require(
        math.prod(shape) * dtype.itemsize == len(content) - header.end(),
        "an array is not of the size that it states",
    )
    stored = np.frombuffer(content, dtype, offset=header.end())
    return stored.astype(dtype.newbyteorder("=")).reshape(shape)


def _digest(members: Mapping[str, bytes]) -> bytes:
    digest = hashlib.sha256()
    for name, content in sorted(members.items()):
        digest.update(f"{name} {len(content)}\n".encode())
        digest.update(content)
    return digest.hexdigest().encode()
