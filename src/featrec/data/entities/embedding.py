"""The meaning of text, as vectors from a Sentence Transformers model (Reimers and Gurevych, 2019)."""

import hashlib
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from featrec.core.progress import Progress, silent
from featrec.core.sparse import Floats, floats
from featrec.data.io.cache import cache_folder
from featrec.errors import InputError

_BATCH = 256
_ONE_AT_A_TIME = threading.Lock()
"""A tokenizer cannot be shared between threads."""


def check_model(model: str | os.PathLike[str] | None) -> str | None:
    """A hub's name for the model, or the absolute path of its folder."""
    if model is None:
        return None
    if not isinstance(model, str | os.PathLike) or not str(model).strip():
        raise InputError(f"embed takes a model's name or folder, not {model!r}", "embed")
    folder = Path(model).expanduser()
    return str(folder.resolve()) if isinstance(model, os.PathLike) or folder.is_dir() else model


def block_name(model: str) -> str:
    """What the vectors are called, in an explanation too."""
    return f"text by {Path(model).name}"


def joined(parts: Iterable[str | None]) -> str:
    """An item's title and texts as one text."""
    return "\n".join(dict.fromkeys(filter(None, parts)))


def embed(model: str, texts: Sequence[str], progress: Progress = silent) -> Floats:
    """A vector for each text, and zeros for an empty one. Some must not be empty.

    A cache on disk holds every vector by a hash of its text, so no update and no later fit embeds a text again.
    """
    stamp = _stamp(model)
    keys = {text: hashlib.blake2b(f"{stamp}\0{text}".encode(), digest_size=16).digest() for text in set(texts) - {""}}
    found: dict[str, Any] = {}
    with _cache() as database:
        for text, key in keys.items():
            if row := database.execute("select vector from vectors where key = ?", [key]).fetchone():
                found[text] = np.frombuffer(row[0], "<f4")
    missing = sorted(keys.keys() - found.keys(), key=lambda text: (len(text), text))  # Like lengths need less padding.
    for start in range(0, len(missing), _BATCH):
        progress("Embedding", start, len(missing))
        batch = missing[start : start + _BATCH]
        found.update(zip(batch, encode(model, batch), strict=True))
        with _cache() as database, database:
            rows = [(keys[text], found[text].astype("<f4").tobytes()) for text in batch]
            database.executemany("insert or ignore into vectors values (?, ?)", rows)
    blank = np.zeros_like(next(iter(found.values())))
    return floats([found.get(text, blank) for text in texts])


def encode(model: str, texts: Sequence[str]) -> Floats:
    """With no cache: what a visitor types is not kept."""
    with _ONE_AT_A_TIME:
        return floats(_load(model).encode(list(texts), normalize_embeddings=True, show_progress_bar=False))


@cache
def _load(model: str) -> Any:
    try:
        import torch
        from sentence_transformers import SentenceTransformer
        from transformers.utils import logging
    except ImportError:
        raise InputError("embedding text needs an extra: pip install 'featrec[embed]'", "embed") from None
    if Path(model).is_absolute() and not Path(model).is_dir():
        raise InputError(f"there is no folder {model}, which should hold the embedding model", "embed")
    shows_bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        with torch.random.fork_rng(devices=[]):
            with suppress(OSError):  # The hub is asked only for a model that is not here yet.
                return SentenceTransformer(model, local_files_only=True)
            return SentenceTransformer(model)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot load the embedding model {model!r}: {str(error).splitlines()[0]}", "embed") from None
    finally:
        if shows_bars:
            logging.enable_progress_bar()


def _stamp(model: str) -> str:
    """A folder may come to hold another model."""
    files = sorted(filter(Path.is_file, Path(model).glob("*"))) if Path(model).is_absolute() else []
    return str([model, *((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)])


@contextmanager
def _cache() -> Iterator[sqlite3.Connection]:
    """One that cannot be opened, as on a read-only disk, costs only time."""
    schema = "create table if not exists vectors (key blob primary key, vector blob)"
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(cache_folder() / "embeddings.sqlite")
        database.execute(schema)
    except OSError, sqlite3.Error:
        database = sqlite3.connect(":memory:")
        database.execute(schema)
    with closing(database), suppress(sqlite3.Error):
        yield database
