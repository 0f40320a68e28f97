"""Two data sets that the paper does not use: MovieLens as GroupLens publishes it now, and CiteULike."""

import polars as pl

from featrec.data.public.archive import Archive
from featrec.data.public.tables import PAIR, Tables, field, with_names


def movielens(archive: Archive) -> Tables:
    """ml-latest-small, or any release with the same three CSV files."""
    moment = pl.from_epoch(pl.col("timestamp").cast(pl.Int64))
    ratings = archive.table("ratings.csv", [*PAIR, "rating", "timestamp"], ",").with_columns(moment)
    tags = archive.table("tags.csv", [*PAIR, "tag", "timestamp"], ",").with_columns(moment)
    movies = archive.table("movies.csv", ["item", "title", "genre"], ",")
    genres = movies.with_columns(pl.col("genre").str.split("|")).explode("genre")
    return Tables(
        ratings,
        field(genres.filter(pl.col("genre") != "(no genres listed)"), "genre"),
        tags.join(ratings, on=PAIR, how="semi", maintain_order="left"),
        movies.drop("genre"),
    )


def citeulike(archive: Archive) -> Tables:
    """citeulike-a. A line's number is its id."""
    names = _numbered(archive, "tags.dat", "id").rename({"line": "name"})
    features = with_names(_counted_lists(archive, "item-tag.dat", "item", "feature"), "feature", names)
    return Tables(_counted_lists(archive, "users.dat", "user", "item"), features)


def _numbered(archive: Archive, file: str, key: str) -> pl.DataFrame:
    return archive.lines(file).to_frame().with_row_index(key).cast(pl.String)


def _counted_lists(archive: Archive, file: str, key: str, value: str) -> pl.DataFrame:
    """Each line is a count, and then that many ids."""
    ids = pl.col("line").str.extract_all(r"\S+").list.slice(1).alias(value)
    return _numbered(archive, file, key).select(key, ids).explode(value).drop_nulls()
