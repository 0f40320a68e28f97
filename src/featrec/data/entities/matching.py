"""Match what people type against ids, titles and features' names, and say what comes close.

This is plain Python, as Polars' string functions hang in a forked process.
"""

import difflib
import re
import unicodedata

import numpy as np
import polars as pl
from numpy.typing import NDArray

from featrec.core.patched import Patched
from featrec.core.sparse import Indices

_YEAR = re.compile(r"\s*\(\d{4}\)$")
_ARTICLE = re.compile(r"^(.*), (the|an?)( \(.*)?$")
_ACCENTS = dict.fromkeys(range(0x300, 0x370))
_CLOSE_CANDIDATES = 500


def lowered(text: str) -> str:
    """In lower case and without accents, as people type into a search box."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFD", text.lower()).translate(_ACCENTS)


def folded(title: str) -> str:
    """Lowered, with "Matrix, The (1999)" turned back into "the matrix (1999)"."""
    title = lowered(title)
    return _ARTICLE.sub(r"\2 \1\3", title) if ", " in title else title


def title_stem(title: str) -> str:
    """Folded, and without a year or another name in brackets at the end."""
    return folded(title).partition(" (")[0]


def strictness(name: str, title: str) -> int:
    """From 4, where the name is the title as it stands, down to 0, where it is not the title in any form."""
    whole = folded(title)
    forms = [title_stem(title), _YEAR.sub("", whole), whole]
    return (
        4 if name == title else max((level for level, form in enumerate(forms, 1) if form == folded(name)), default=0)
    )


def thirds(text: str) -> tuple[str, str, str]:
    """Whatever the typing slip, the start, the middle or the end is likely to be whole."""
    size = max(len(text) // 3, 2)
    return text[:size], text[size : 2 * size], text[-size:]


def close_matches(names: Patched[pl.Series], text: str, skip: Indices) -> str:
    """The end of an error message that offers similar names, or nothing."""
    text, lower = lowered(text[:100]), names.map(_lowered_block).whole.tolist()
    start, middle, end = thirds(text)
    shared = np.array([(start in name) + (middle in name) + (end in name) + (text in name) for name in lower], np.int8)
    shared[skip[skip < len(shared)]] = 0
    rows = np.argsort(-shared, kind="stable")[:_CLOSE_CANDIDATES]
    likeness = {row: _likeness(text, lower[row][:200]) for row in rows[shared[rows] > 0].tolist() if lower[row]}
    close = [row for row in sorted(likeness, key=likeness.__getitem__, reverse=True)[:3] if likeness[row] >= 0.6]
    return f"; did you mean {' or '.join(map(repr, names.take(np.array(close))))}?" if close else ""


def _lowered_block(texts: pl.Series) -> NDArray[np.object_]:
    return np.array([lowered(text) if text else "" for text in texts.to_list()], object)


def _likeness(text: str, name: str) -> float:
    ratio = max(
        difflib.SequenceMatcher(None, text, form).ratio() for form in {name, title_stem(name.split("=", 1)[-1])}
    )
    return 0.6 + 0.4 * ratio if text in name else ratio
