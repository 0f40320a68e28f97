"""The container of a model file: raw arrays, then a JSON index. docs/model-file.md gives the layout."""

import json
import math
import mmap
import os
import struct
import sys
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from featrec.errors import ModelFileError

VERSION = 2
MAGIC = b"\x89featrec\r\n\x1a\n"
MAP_ABOVE = 256 << 20
"""Smaller files are read and checked whole, so that nothing done to them later can reach the loaded model."""

_HEAD = struct.Struct(f"<{len(MAGIC)}sI")
_TAIL = struct.Struct(f"<QI{len(MAGIC)}s")
_ALIGNMENT = 64
# Without this flag, Linux refuses a private mapping larger than memory.
_NO_RESERVE = getattr(mmap, "MAP_NORESERVE", 0)


@dataclass(frozen=True)
class Streamed:
    """Stands in for an array that is never whole in memory. Its chunks are joined along the first axis."""

    dtype: DTypeLike
    chunks: Iterable[NDArray[Any]]
    row_shape: tuple[int, ...] = ()


class Writer:
    """Call `add` for each array, then `finish`."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._position = file.write(_HEAD.pack(MAGIC, VERSION))
        self._entries: list[dict[str, Any]] = []

    def add(self, array: NDArray[Any] | Streamed) -> int:
        """Write an array, and return its number."""
        stream = array if isinstance(array, Streamed) else Streamed(array.dtype, [array], array.shape[1:])
        dtype = np.dtype(stream.dtype).newbyteorder("<")
        if dtype.kind not in "biuf":
            raise TypeError(f"a model file cannot hold an array of {dtype}")
        self._position += self._file.write(bytes(-self._position % _ALIGNMENT))
        offset, height, checksum = self._position, 0, 0
        for chunk in stream.chunks:
            data = np.ascontiguousarray(chunk, dtype).reshape(len(chunk), *stream.row_shape).reshape(-1).data
            height, checksum = height + len(chunk), zlib.crc32(data, checksum)
            self._position += self._file.write(data)
        shape = [height, *stream.row_shape]
        self._entries.append({"dtype": dtype.str, "shape": shape, "offset": offset, "crc32": checksum})
        return len(self._entries) - 1

    def finish(self, content: Any) -> None:
        index = json.dumps({"arrays": self._entries, "content": content}).encode()
        self._file.write(index + _TAIL.pack(len(index), zlib.crc32(index), MAGIC))


def read(path: Path, verify: bool, mapped: bool = False) -> tuple[int, Any, list[NDArray[Any]]]:
    """The format, the content that was given to `finish`, and the arrays by number: writable, as kernels need."""
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            version, index = _read_index(file, size, path)
            # Windows lets nobody replace a file while it is mapped, which saving and serving rely on.
            mapped = (mapped or size > MAP_ABOVE) and sys.platform != "win32"
            if mapped:
                body = np.frombuffer(mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE | _NO_RESERVE), np.uint8)
            else:
                file.seek(0)
                body = np.fromfile(file, np.uint8, size)
    except OSError as error:
        raise ModelFileError(f"cannot read the model {path}: {error.strerror}") from None
    arrays = []
    for entry in index["arrays"]:
        dtype = np.dtype(entry["dtype"])
        length = math.prod(entry["shape"]) * dtype.itemsize
        data = body[entry["offset"] : entry["offset"] + length]
        if len(data) < length or ((verify or not mapped) and zlib.crc32(data.data) != entry["crc32"]):
            raise ModelFileError(f"{path} is damaged: a checksum does not match; restore it or fit again")
        arrays.append(data.view(dtype).reshape(entry["shape"]))
    return version, index["content"], arrays


def _read_index(file: IO[bytes], size: int, path: Path) -> tuple[int, Any]:
    head = file.read(_HEAD.size)
    if not MAGIC.startswith(head[: len(MAGIC)]):
        raise ModelFileError(f"{path} is not a featrec model; make one with featrec fit")
    truncated = ModelFileError(f"{path} is truncated; copy it again or fit again")
    if len(head) < _HEAD.size:
        raise truncated
    if (version := _HEAD.unpack(head)[1]) > VERSION:
        raise ModelFileError(
            f"{path} is from a newer featrec (format {version}; this reads {VERSION}); upgrade featrec"
        )
    if size < _HEAD.size + _TAIL.size:
        raise truncated
    file.seek(size - _TAIL.size)
    length, checksum, magic = _TAIL.unpack(file.read(_TAIL.size).ljust(_TAIL.size))
    if magic != MAGIC or length > size - _HEAD.size - _TAIL.size:
        raise truncated
    file.seek(size - _TAIL.size - length)
    index = file.read(length)
    if zlib.crc32(index) != checksum:
        raise ModelFileError(f"{path} is damaged: its index does not match its checksum; restore it or fit again")
    return version, json.loads(index)
