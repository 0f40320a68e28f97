"""JSON, and nested values of any origin, as flat columns."""

import ast
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

import polars as pl

from featrec.errors import InputError

_NO_LITERAL = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)
_OBJECT = r"""^(\[\s*)*\{\s*["'][^"']*["']\s*:|^\[\s*\["""
_MOST_KEYS = 200


def flatten(frame: pl.DataFrame, by_name: bool) -> pl.DataFrame:
    """An object gives a column for each key, `device.os`, and a list of objects a list for each, `items.price`.

    A list of lists becomes one list. `by_name`, a list of objects that have names is the list of those names.
    """
    leaves = (leaf for c in frame for leaf in _leaves(c, by_name) if leaf.name == c.name or leaf.name not in frame)
    return pl.DataFrame(list({leaf.name: leaf for leaf in leaves}.values()))


def is_deep(dtype: pl.DataType) -> bool:
    return dtype == pl.Struct or (isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_nested())


def _leaves(cells: pl.Series, by_name: bool) -> Iterator[pl.Series]:
    if not is_deep(cells.dtype):
        yield cells
        return
    if isinstance(cells.dtype, pl.Struct):
        parts = [cells.struct.field(field.name) for field in cells.dtype.fields]
        if len(parts) > _MOST_KEYS:  # An object of free-form details has a long tail of keys that few rows share.
            parts = sorted(parts, key=lambda part: (part.null_count(), part.name))[:_MOST_KEYS]
        parts = [part.alias(_joined(cells.name, part.name)) for part in parts]
    else:
        lists = cells.arr.to_list() if cells.dtype == pl.Array else cells
        inner = getattr(lists.dtype, "inner", None)
        if isinstance(inner, pl.Struct):
            keys = [field.name for field in inner.fields[:_MOST_KEYS]]
            parts = [
                lists.list.eval(pl.element().struct[n]).alias(_joined(cells.name, key)) for n, key in enumerate(keys)
            ]
            lower = [key.lower() for key in keys]
            names = [lower.index(key) for key in ("name", "label") if key in lower]
            if by_name and names and not {"value", "values", "sku"} & set(lower):
                parts = [parts[names[0]].alias(cells.name)]
        else:  # An empty list leaves a null, so that the lists of one object's keys stay in step.
            parts = [lists.list.eval(pl.element().explode(empty_as_null=True, keep_nulls=True))]
    for part in parts:
        yield from _leaves(part, by_name)


def _joined(parent: str, key: str) -> str:
    """MongoDB wraps single values in objects that only say their type."""
    return parent if re.fullmatch(r"\$(oid|date|number[A-Z][a-z]+)", key) else f"{parent}.{key}"


def holds_objects(cells: pl.Series) -> bool:
    """Whether the column's text is objects, or lists of objects or lists, written as in JSON or Python."""
    if cells.dtype != pl.String:
        return False
    sample = cells.drop_nulls().head(1000)
    sample = sample.filter(~sample.is_in(["[]", "{}", "null"]))
    return int(sample.str.contains(_OBJECT).sum()) > len(sample) / 2


def decode(cells: pl.Series) -> pl.Series:
    """The values that such a column spells. A cell that spells none is blank."""
    texts = cells.drop_nulls().unique(maintain_order=True)
    try:
        values = _from_json(texts.str.replace_all(r"[\r\n]", " "))
    except pl.exceptions.PolarsError:
        values = from_objects(map(_value, texts))
    if len(values) != len(texts) or not values.dtype.is_nested():  # Objects beside lists or plain values.
        found = map(_value, texts)
        values = from_objects(
            [one] if isinstance(one, dict) else one if isinstance(one, list) else None for one in found
        )
    rows = cells.replace_strict(texts, pl.int_range(len(texts), eager=True), default=None, return_dtype=pl.Int64)
    return values.gather(rows).alias(cells.name)


def from_objects(values: Iterable[object]) -> pl.Series:
    """Python's dicts and lists as one column. Where their types disagree, the values become text."""
    return _from_json(pl.Series([_to_json(value) for value in values], dtype=pl.String))


def _from_json(texts: pl.Series) -> pl.Series:
    lines = ('{"value":' + texts + "}").str.join("\n").item()
    return pl.read_ndjson(lines.encode(), infer_schema_length=None).to_series()


def _to_json(value: object) -> str:
    text = json.dumps(value, skipkeys=True, default=lambda odd: odd.tolist() if hasattr(odd, "tolist") else str(odd))
    return json.dumps(json.loads(text, parse_constant=lambda _: None)) if "NaN" in text or "Infinity" in text else text


def _value(text: str) -> object:
    with suppress(*_NO_LITERAL):
        return json.loads(text)
    with suppress(*_NO_LITERAL):
        return ast.literal_eval(text)
    return None


def read_json(data: bytes, name: str) -> tuple[pl.DataFrame, str] | None:
    """The records and the name of their form, or None if the text is not JSON or Python's dictionaries."""
    if re.match(rb"\s*\[\s*\{", data):
        return pl.read_json(data, infer_schema_length=None), "JSON"
    if re.match(rb"\s*\{\s*u?'", data):
        records = (_record(line, number, name) for number, line in enumerate(data.split(b"\n"), 1) if line.strip())
        return from_objects(records).struct.unnest(), "Python dictionaries"
    if not re.match(rb'\s*\{\s*"', data):
        return None
    if re.match(rb"\s*\{[^\n]*\}\s*\n\s*\{", data):
        return _read_lines(data, name), "JSON Lines"
    try:
        frame = pl.read_json(data, infer_schema_length=None)
    except pl.exceptions.PolarsError:
        return _read_lines(data, name), "JSON Lines"
    if frame.width > 1 and all(dtype == pl.Struct for dtype in frame.dtypes) and _are_alike(frame):
        records = ({"id": key} | (record or {}) for key, record in json.loads(data).items())
        return from_objects(records).struct.unnest(), "JSON, by id"
    if len(lists := list(_wrapped_lists(frame))) == 1:
        return lists[0].explode().struct.unnest(), f"JSON, under {lists[0].name!r}"
    return frame, "JSON, one record"


def _wrapped_lists(frame: pl.DataFrame) -> Iterator[pl.Series]:
    """The outermost lists of objects, as an API replies with them. A single record has an id of its own."""
    if any(re.search("(?i)id$|user|item$|sku|asin", column) for column in frame.columns):
        return
    lists = [cells for cells in frame if getattr(cells.dtype, "inner", None) == pl.Struct]
    yield from lists or (each for c in frame if c.dtype == pl.Struct for each in _wrapped_lists(c.struct.unnest()))


def _are_alike(frame: pl.DataFrame) -> bool:
    """Whether an object's values are records of one kind, and not the user and the item of one event."""
    keys = [set(cells.struct.fields) for cells in frame[:, :20]]
    return bool(set.intersection(*keys) - {"id", "name", "$oid"})


def _record(line: bytes, number: int, name: str) -> object:
    if not isinstance(record := _value(line.decode().strip()), dict):
        raise InputError(f"{name}, line {number}: not a whole record of valid JSON, nor a Python dictionary")
    return record


def _read_lines(data: bytes, name: str) -> pl.DataFrame:
    try:
        return pl.read_ndjson(data, infer_schema_length=None)
    except pl.exceptions.PolarsError:
        # Polars does not say which line it could not read.
        lines = pl.Series([data.decode()]).str.split("\n").explode().str.strip_chars()
        broken = (lines != "") & lines.str.json_path_match("$").is_null()
        if broken.any():
            raise InputError(f"{name}, line {broken.arg_true()[0] + 1}: not a whole record of valid JSON") from None
        raise
