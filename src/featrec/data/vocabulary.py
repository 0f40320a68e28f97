"""Feature names: which spellings are one feature, which one is shown, and which field it is in."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping

import numpy as np
import polars as pl

from featrec.data.ids import id_order
from featrec.sparse import Ints, ints


def feature_key(name: str) -> str:
    """The form under which two spellings are one feature: `Hip Hop`, `hip  hop` and `hiphop` agree."""
    return re.sub(r"\s+", "", unicodedata.normalize("NFKC", name)).lower()


def feature_keys(names: pl.Series) -> pl.Series:
    """`feature_key` of each name."""
    return names.str.normalize("NFKC").str.replace_all(r"[\s\x1c-\x1f]+", "").str.to_lowercase()


def build_vocabulary(
    features: pl.Series, tags: pl.Series, bins: Mapping[str, int]
) -> tuple[pl.Series, tuple[str, ...], Ints, Ints]:
    """The names shown, the fields' names, each feature's field, and the feature of each of `features` and then `tags`.

    A feature is shown in its commonest spelling. `bins` ranks the names of numeric bins, so that they keep their order,
    and a model its result, whatever the unit.
    """
    used = pl.concat([features.alias("name"), tags.alias("name")])
    spellings = (
        used.to_frame().with_row_index().group_by("name").agg(pl.len(), listed=pl.col("index").min() < len(features))
    )
    prefix = pl.col("name").str.extract(r"^([^=]{1,60}?)\s*=.").str.to_lowercase()
    spellings = spellings.with_columns(
        key=feature_keys(spellings["name"]),
        field=pl.when("listed").then(prefix.fill_null("feature")).otherwise(pl.lit("tag")),
    )
    shown = spellings.sort("listed", "len", "name", descending=[True, True, False]).unique("key", keep="first")
    rank = pl.col("name").replace_strict(bins, default=-1, return_dtype=pl.Int32) if bins else pl.lit(-1)
    shown = shown.with_columns(rank=rank).sort("field", "rank", id_order(pl.col("key")))

    positions = ints(spellings["key"].cast(pl.Enum(shown["key"])).to_physical().to_numpy())
    codes = positions[used.cast(pl.Enum(spellings["name"])).to_physical().to_numpy().astype(np.intp)]
    fields = shown["field"].unique(maintain_order=True)
    return shown["name"], tuple(fields), ints(shown["field"].rle_id().to_numpy()), codes
