"""The three HetRec 2011 data sets, in which users tag items, and a subset of one of them."""

import polars as pl

from featrec.data.public.archive import Archive
from featrec.data.public.tables import PAIR, Tables, with_names

_TRIPLE = [*PAIR, "tag"]
_DAY = ["day", "month", "year"]
_MOMENT = [*_DAY, "hour", "minute", "second"]


def lastfm(archive: Archive) -> Tables:
    """Tagging an artist is a rating. The paper does not use the listen counts."""
    tags = _assignments(archive, "user_taggedartists.dat", _DAY, "latin-1")
    return Tables(_first_tagged(tags), tags=tags, titles=archive.table("artists.dat", ["item", "title"]))


def delicious(archive: Archive) -> Tables:
    """Tagging a bookmark is a rating."""
    tags = _assignments(archive, "user_taggedbookmarks.dat", _MOMENT, "utf-8")
    titles = archive.table("bookmarks.dat", ["item", "md5", "title"]).drop("md5")
    return Tables(_first_tagged(tags), tags=tags, titles=titles)


def movielens(archive: Archive) -> Tables:
    """Only the films that a user both rated and tagged."""
    tags = _assignments(archive, "user_taggedmovies.dat", _MOMENT, "latin-1")
    ratings = _dated(archive, _ratings_file(archive), [*PAIR, "rating"], _MOMENT)
    return Tables(
        ratings.join(tags, on=PAIR, how="semi", maintain_order="left"),
        tags=tags.join(ratings, on=PAIR, how="semi", maintain_order="left"),
        titles=archive.table("movies.dat", ["item", "title"], encoding="latin-1"),
    )


def delicious_subset(archive: Archive) -> Tables:
    """Triples with renumbered ids and no times, and a table that leads back to the original tags."""
    original = archive.table("tag_ids.tsv", ["original", "id"])
    names = original.join(archive.table("tags.dat", ["original", "name"]), on="original", maintain_order="left")
    tags = with_names(archive.table("user_item_tag.tsv", _TRIPLE), "tag", names.drop("original"))
    return Tables(tags.select(PAIR).unique(maintain_order=True), tags=tags)


def _ratings_file(archive: Archive) -> str:
    """The release has the same ratings twice; the file with timestamps has other columns."""
    return min(archive.matching("user_ratedmovies*.dat"), key=lambda name: "timestamps" in name)


def _assignments(archive: Archive, file: str, clock: list[str], encoding: str) -> pl.DataFrame:
    names = archive.table("tags.dat", ["id", "name"], encoding=encoding)
    return with_names(_dated(archive, file, _TRIPLE, clock), "tag", names)


def _dated(archive: Archive, file: str, columns: list[str], clock: list[str]) -> pl.DataFrame:
    moment = pl.datetime(**{part: pl.col(part).cast(pl.Int32) for part in clock})  # type: ignore[arg-type]
    return archive.table(file, columns + clock).select(*columns, timestamp=moment)


def _first_tagged(tags: pl.DataFrame) -> pl.DataFrame:
    return tags.group_by(PAIR, maintain_order=True).agg(pl.col("timestamp").min())
