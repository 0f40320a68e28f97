"""Values to JSON and numbered arrays, and back.

A file never names code to run: it names kinds, and only classes declared with `@stored` have one.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from featrec.core.sparse import Csr
from featrec.core.stored import CLASSES, LAYOUTS, stored_values
from featrec.persistence.archive import Streamed, Writer

_CHUNK = 1 << 20


@dataclass
class Record:
    """An instance as a file holds it. Migrations work on these, before any class is built."""

    kind: str
    fields: dict[str, Any]


class Serializer:
    """Turns a value into JSON, and writes each array that it meets once."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._written: dict[int, tuple[object, int]] = {}

    def encode(self, value: Any) -> Any:
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, np.ndarray | Streamed):
            if id(value) not in self._written:
                self._written[id(value)] = value, self._writer.add(value)
            return {"array": self._written[id(value)][1]}
        if isinstance(value, pl.Series):
            return {"texts": [self._write_texts(value.slice(at, _CHUNK)) for at in range(0, len(value), _CHUNK)]}
        if isinstance(value, Csr):
            return {"csr": [self.encode(part) for part in value]}
        if type(value) in LAYOUTS:
            return {"kind": LAYOUTS[type(value)].kind, "fields": self._each(stored_values(value))}
        if isinstance(value, tuple | list):
            return [self.encode(part) for part in value]
        if isinstance(value, dict):
            return {"dict": self._each(value)}
        raise TypeError(f"a model file cannot hold a {type(value).__name__}")

    def _each(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name: self.encode(value) for name, value in values.items()}

    def _write_texts(self, texts: pl.Series) -> int:
        """As JSON: an Arrow buffer can carry erased text along, and Polars cannot read one in a forked process."""
        return self._writer.add(np.frombuffer(json.dumps(texts.to_list(), ensure_ascii=False).encode(), np.uint8))


def decode(value: Any, arrays: Sequence[NDArray[Any]]) -> Any:
    """Undo `Serializer.encode`, with a `Record` for each instance. Lists come back as tuples."""
    match value:
        case list():
            return tuple(decode(part, arrays) for part in value)
        case {"array": number}:
            return arrays[number]
        case {"texts": numbers}:
            texts = pl.Series(dtype=pl.String)
            for number in numbers:
                texts.append(pl.Series(json.loads(arrays[number].tobytes()), dtype=pl.String))
            return texts.rechunk()
        case {"csr": parts}:
            return Csr(*decode(parts, arrays))
        case {"dict": parts}:
            return {key: decode(part, arrays) for key, part in parts.items()}
        case {"fields": parts}:
            return Record(value.get("kind", ""), decode({"dict": parts}, arrays))
    return value


def build(value: Any) -> Any:
    """With each `Record` made into an instance. The module of its class must have been imported."""
    if isinstance(value, Record):
        cls = CLASSES[value.kind]
        attributes = LAYOUTS[cls].attributes
        return cls(**{attributes[name]: build(part) for name, part in value.fields.items()})
    if isinstance(value, dict):
        return {key: build(part) for key, part in value.items()}
    return tuple(map(build, value)) if type(value) is tuple else value
