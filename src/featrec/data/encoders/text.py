"""Free text, as a bag of words."""

import re
import zlib
from collections.abc import Mapping

import numpy as np
import polars as pl
lazy from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from featrec.data.encoders.base import Encoder, Rule, SourceColumn, is_blank, where
from featrec.data.encoders.categories import is_id_name
from featrec.data.ids import id_texts
from featrec.data.io.names import plain

_NAME = re.compile(r"description|desc$|text$|body|summary|abstract|overview|plot|synopsis|content$|headline|blurb")
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]{1,2}|\p{L}[\p{L}\p{M}\p{N}]+"
_MARKUP = r"</?[a-zA-Z][^<>]*>|&#?\w+;|https?://\S+|['\u{2019}](s|t|re|ve|ll)\b"
WORDS_PER_TEXT = 500


class Text(Encoder):
    kind = "text"
    can_be_stated = True

    def suits(self, column: SourceColumn) -> bool:
        if column.name.endswith("_seq") or is_id_name(column.name):
            return False
        if _NAME.search(plain(column.field)):
            return True
        pieces = column.pieces
        length = np.mean(pieces.str.count_matches(r"\p{Han}{1,2}|\S+").to_numpy()) if len(pieces) else 0
        return bool(length >= 4 and pieces.n_unique() > 0.5 * len(pieces))

    def fit(self, column: SourceColumn) -> Rule:
        """English function words say nothing. In any language, neither do the words that most of many texts have."""
        texts, common = _joined(column.cells), []
        if texts.count() >= 200:
            counts = count_words(texts.drop_nulls().unique().sort().gather_every(1 + len(texts) // 5000))
            most = max(100, 0.6 * counts["row"].n_unique())
            common = counts.group_by("value").len().filter(pl.col("len") > most)["value"].to_list()
        return Rule(self.kind, column.field, stop_words=sorted({*ENGLISH_STOP_WORDS, *common}))

    def describe(self, rule: Rule) -> str:
        return "text, by word"

    def encode(self, rule: Rule, column: SourceColumn) -> pl.DataFrame:
        found = count_words(_joined(column.cells)).filter(~pl.col("value").is_in(rule.stop_words))
        return found.select("row", feature=rule.field + "=" + pl.col("value"), weight=pl.col("len").cast(pl.Float32))

    def values(self, rule: Rule, column: SourceColumn, day_first: bool | None) -> pl.Series:
        """A model keeps the text only if it embeds it, and otherwise its `digest`."""
        texts = _joined(column.cells)
        return where(~is_blank(texts), texts)


def text_fields(rules: Mapping[str, Rule]) -> list[str]:
    return sorted({rule.field for rule in rules.values() if rule.kind == "text"})


def digest(text: str) -> float:
    """Enough to tell that a text has changed."""
    return float(zlib.crc32(text.encode()))


def _joined(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.List(pl.String)).list.join(" ") if cells.dtype.is_nested() else id_texts(cells)


def count_words(texts: pl.Series) -> pl.DataFrame:
    """row, value, len: each text's commonest words, and how often it has them."""
    tokens = texts.str.replace_all(_MARKUP, " ").str.to_lowercase().str.extract_all(_WORD)
    found = tokens.to_frame("value").with_row_index("row").explode("value")
    counts = found.filter(pl.col("value").str.len_bytes() <= 60).group_by("row", "value").len()
    if (tokens.list.len() > WORDS_PER_TEXT).any():
        counts = counts.sort("len", "value", descending=[True, False])
        counts = counts.filter(pl.int_range(pl.len()).over("row") < WORDS_PER_TEXT)
    return counts
