"""The search box: the heaviest rows whose text holds every word that was typed."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from featrec.core.patched import Patched
from featrec.core.sparse import Floats, Indices, Ints, ints
from featrec.data.entities.matching import folded, thirds
from featrec.scoring.lines import Lines

_Block = tuple[Lines, Ints | None, Floats]

_NEAR = 8
_START, _END = "\x01", "\x02"
"""They enclose the heart of a name: a title without its article and year, or a feature without its field."""
_STANDS_FOR = {"'": "", "\u2019": "", ",": " ", ":": " ", "\u00b7": "-", "\u2013": "-"}
_PUNCTUATION = re.compile("|".join(_STANDS_FOR))
_PARTS = re.compile(r"([^=]*=(?=.)|the (?=.)|an? (?=.))?(.*?)( \(.*)?")


def search(
    columns: Sequence[Patched[pl.Series]], text: str, k: int, weights: Indices | Floats, skip: Indices, noun: str
) -> Ints:
    """Up to k rows: whole matches, then starts, then the rest, each by weight. The `noun` of "user 42" is optional."""
    allowed = np.array(weights, np.float32)
    allowed[skip] = -np.inf
    blocks = [block for column in columns for block in _blocks(column, allowed)]
    found: dict[int, None] = {}
    for wording in dict.fromkeys([text, re.sub(rf"(?i)^\s*{noun}[\s#:]+(?=\S)", "", text)]):
        tiers: list[list[int]] = []
        for patterns in _patterns(wording):
            # A list that is not full holds every match, and so every stricter one.
            is_known = tiers and len(tiers[-1]) < k
            tiers.append(_holding(columns, tiers[-1], patterns) if is_known else _heaviest(blocks, patterns, k))
        found |= dict.fromkeys(row for rows in reversed(tiers) for row in rows)
    return ints(list(found)[:k])


def near_misses(column: Patched[pl.Series], text: str, weights: Floats, skip: Indices) -> Ints:
    """A few of the heaviest rows that have two thirds of the text's heart in place, as one typing slip leaves them."""
    allowed = np.array(weights, np.float32)
    allowed[skip] = -np.inf
    blocks = list(_blocks(column, allowed))
    start, middle, end = thirds(_split(_plain(text).replace("-", " "))[1])
    pairs = ([_START + start, end + _END], [_START + start + middle], [middle, end + _END]) if middle else ()
    return ints(sorted({row for patterns in pairs for row in _heaviest(blocks, patterns, _NEAR)}))


def _plain(text: str) -> str:
    """In lower case, without accents, and with none of the punctuation that people leave out."""
    return " ".join(_PUNCTUATION.sub(lambda found: _STANDS_FOR[found[0]], folded(text)).split())


def _split(plain: str) -> tuple[str, ...]:
    """What comes before the heart of a name, the heart, and what comes after."""
    parts = _PARTS.fullmatch(plain)
    assert parts
    return parts.groups("")


def _line(text: str | None) -> str:
    if not text:
        return "\n"
    before, heart, after = ("", text.lower(), "") if text.isascii() and text.isalnum() else _split(_plain(text))
    line = f"{before}{_START}{heart}{_END}{after}"
    return f"{line.replace('-', ' ')} {line.replace('-', '')}\n" if "-" in line else line + "\n"


def _patterns(text: str) -> list[list[str]]:
    """What a line must hold to match at all, to start with the text, and to be a whole match."""
    before, heart, after = _split(" ".join(_plain(text).replace("-", " ").split()))
    if not heart:
        return [[_END + _START if text.strip() else _START]]  # Mere punctuation matches no name, and a blank all.
    words = list(dict.fromkeys(f"{before if before.endswith('=') else ''} {heart} {after}".split()))
    return [words, [_START + heart, *words], [_START + heart + _END, *words]]


def _lines(texts: pl.Series) -> Lines:
    return Lines.of(list(map(_line, texts.to_list())))


def _blocks(column: Patched[pl.Series], weights: Floats) -> Iterator[_Block]:
    """Each layer's lines, rows and weights, which are -inf for a row that a newer layer has."""
    left = weights.copy() if column.patches else weights
    for layer in column.layers:
        if layer.rows is None:
            yield layer.derived(_lines), None, left[: len(layer.block)]
        else:
            yield layer.derived(_lines), layer.rows, left[layer.rows]
            left[layer.rows] = -np.inf


def _holding(columns: Sequence[Patched[pl.Series]], rows: list[int], patterns: list[str]) -> list[int]:
    texts = zip(rows, *(column.take(ints(rows)).to_list() for column in columns), strict=True)
    return [row for row, *own in texts if any(all(each in line for each in patterns) for line in map(_line, own))]


def _heaviest(blocks: list[_Block], patterns: list[str], k: int) -> list[int]:
    found: set[tuple[float, int]] = set()
    for lines, rows, weights in blocks:
        places = lines.heaviest(patterns, weights, k)
        found.update(zip((-weights[places]).tolist(), (places if rows is None else rows[places]).tolist(), strict=True))
    return [row for _, row in sorted(found)[:k]]
