"""Whole files in and out: unpacked on the way in, replaced in one step on the way out."""

import bz2
import gzip
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, BinaryIO

from featrec.data.io import limits
from featrec.errors import InputError

_STREAMS = {b"\x1f\x8b": gzip.open, b"BZh91AY": bz2.open, b"\xfd7zXZ\x00": lzma.open}
_ZIP, _ZSTANDARD = b"PK\x03\x04", b"\x28\xb5\x2f\xfd"


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` once it is whole and on disk. A failure leaves the old file."""
    given = Path(path)
    if given.exists() and not given.is_file() and not given.is_dir():
        with given.open("wb") as device:  # Renaming over a pipe or /dev/null would destroy it.
            yield device
        return
    target = given.resolve()
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if target.is_file():
                draft.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if draft.exists():
            draft.unlink()
    if os.name == "posix":
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    """A file's content, unpacked if it is gzip, bzip2, xz or a zip of one file."""
    try:
        data = Path(path).expanduser().read_bytes()
        if data.startswith(_ZSTANDARD):
            raise InputError(f"{path} is packed with Zstandard; unpack it first, or use gzip, bzip2, xz or zip")
        if data.startswith(_ZIP):
            return _unzip(data, str(path))
        signature = b"BZh9" + data[4:8] if data.startswith(b"BZh") else data[:8]  # The fourth byte is the level.
        for magic, unpack in _STREAMS.items():
            if signature.startswith(magic):
                return _drain(unpack(io.BytesIO(data)), len(data), str(path))  # type: ignore[operator]
    except (OSError, EOFError, RuntimeError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
    return data


def _unzip(data: bytes, name: str) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limits.check_unpacked(sum(member.file_size for member in archive.infolist()), len(data), name)
        if any(member.compress_type > zipfile.ZIP_DEFLATED for member in archive.infolist()):
            # Python unpacks the other methods with no bound on the size.
            raise InputError(f"{name} is a zip that is not packed with Deflate; unpack it first")
        members = [member for member in archive.namelist() if not member.endswith("/") and "__MACOSX" not in member]
        if "[Content_Types].xml" in members or "mimetype" in members:  # A workbook is a zip too.
            if archive.testzip():  # Its reader would not stop at the sizes that were checked.
                raise InputError(f"cannot read {name}: it is damaged")
            return data
        if len(members) != 1:
            raise InputError(f"{name} holds {len(members)} files; unpack it and name the one to read")
        return _drain(archive.open(members[0]), len(data), name)


def _drain(stream: IO[bytes], packed: int, name: str) -> bytes:
    unpacked = io.BytesIO()
    while block := stream.read(1 << 24):
        unpacked.write(block)
        limits.check_unpacked(unpacked.tell(), packed, name)
    return unpacked.getvalue()
