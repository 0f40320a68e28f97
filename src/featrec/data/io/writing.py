"""Tables out, one batch at a time."""

import io
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import polars as pl

from featrec.core.fork import need_polars_threads
from featrec.data.io import formulas
from featrec.data.io.files import atomic_write
from featrec.errors import InputError


def write_table(frames: pl.DataFrame | Iterable[pl.DataFrame], target: str | os.PathLike[str] | IO[Any]) -> None:
    """Write batches with the same columns as one table: by a path's extension and atomically, or to a stream as CSV."""
    need_polars_threads()
    batches = iter([frames] if isinstance(frames, pl.DataFrame) else frames)
    if not isinstance(target, str | os.PathLike):
        _write_csv(batches, target)
        return
    suffix = table_format(target)
    with atomic_write(target) as file:
        if suffix == ".parquet":
            _write_parquet(batches, file, Path(target).parent)
        elif suffix in (".jsonl", ".ndjson"):
            for batch in batches:
                file.write(batch.write_ndjson().encode())
        else:
            _write_csv(batches, file, "\t" if suffix == ".tsv" else ",")


def table_format(path: str | os.PathLike[str]) -> str:
    """The extension, if it is one that can be written."""
    suffix = Path(path).suffix.lower()
    if suffix not in ("", ".csv", ".tsv", ".parquet", ".jsonl", ".ndjson"):
        raise InputError(f"cannot write {path}: end its name with .csv, .tsv, .parquet or .jsonl")
    return suffix


def _write_csv(batches: Iterator[pl.DataFrame], stream: IO[Any], separator: str = ",") -> None:
    for number, batch in enumerate(batches):
        flat = batch.with_columns(
            pl.col(name).cast(pl.List(pl.String)).list.join("|") if dtype == pl.List else pl.col(name).cast(pl.String)
            for name, dtype in batch.schema.items()
            if dtype in (pl.List, pl.Categorical, pl.Enum)
        )
        safe = flat.with_columns(formulas.escape(pl.col(name)) for name in flat.select(pl.col(pl.String)).columns)
        text = safe.write_csv(include_header=number == 0, separator=separator)
        stream.write(text.encode() if isinstance(stream, io.RawIOBase | io.BufferedIOBase) else text)


def _write_parquet(batches: Iterator[pl.DataFrame], file: IO[bytes], folder: Path) -> None:
    # Polars cannot append to Parquet, so the batches wait on disk and are streamed from there.
    with TemporaryDirectory(dir=folder, prefix=".featrec-") as spill:
        parts = []
        for number, batch in enumerate(batches):
            parts.append(Path(spill, f"{number}.arrow"))
            batch.write_ipc(parts[-1], compression="lz4")
        (pl.scan_ipc(parts, glob=False) if parts else pl.LazyFrame()).sink_parquet(file)
