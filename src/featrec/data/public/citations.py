"""Citation networks, prepared as in the paper.

Authors of ten or more papers are the users. Writing or citing a paper is a rating.
A paper's features are its venue and its authors.
"""

import polars as pl

from featrec.data.public.archive import Archive
from featrec.data.public.tables import Tables, field
from featrec.errors import InputError

MIN_PAPERS = 10


def arnetminer(archive: Archive) -> Tables:
    """Every .txt file, as records of #* title, #@ authors, #c venue, #index id and one #% line per reference."""
    lines = pl.concat(archive.lines(name) for name in archive.matching("*.txt")).to_frame()
    # Some releases add a count marked #citation, which is no venue, and mark the venue #conf.
    lines = lines.filter(~pl.col("line").str.contains(r"^#citation-?\d*$"))
    lines = lines.with_columns(record=pl.col("line").str.starts_with("#*").cum_sum())

    def marked(mark: str, name: str) -> pl.DataFrame:
        value = pl.col("line").str.extract(f"^#(?:{mark})(.*)").str.strip_chars().alias(name)
        return lines.select("record", value).filter(pl.col(name) != "")

    papers = marked("index", "item").unique("item", keep="first", maintain_order=True)

    def of_papers(mark: str, name: str) -> pl.DataFrame:
        return papers.join(marked(mark, name), on="record", maintain_order="left_right").drop("record")

    authors = _split(of_papers("@", "author"), "author")
    venues = of_papers("conf|c", "venue")
    return _prepare(archive, authors, venues, of_papers("%", "cited"), of_papers(r"\*", "title"))


def academic(archive: Archive) -> Tables:
    """The HetGNN extract of the same network: lines of paper:id,id,... and no names."""

    def keyed(pattern: str, name: str, mark: str) -> pl.DataFrame:
        lines = pl.concat(archive.lines(file) for file in archive.matching(pattern))
        return _split(lines.str.splitn(mark, 2).struct.rename_fields(["item", name]).struct.unnest(), name)

    authors, venues = keyed("p_a_list_t*.txt", "author", ":"), keyed("p_v.txt", "venue", ",")
    return _prepare(archive, authors, venues, keyed("p_p_citation_list.txt", "cited", ":"), None)


def _split(table: pl.DataFrame, column: str) -> pl.DataFrame:
    values = table.with_columns(pl.col(column).str.split(",")).explode(column)
    return (
        values.with_columns(pl.col(column).str.strip_chars()).filter(pl.col(column) != "").unique(maintain_order=True)
    )


def _prepare(
    archive: Archive, authors: pl.DataFrame, venues: pl.DataFrame, citations: pl.DataFrame, titles: pl.DataFrame | None
) -> Tables:
    features = pl.concat([field(venues, "venue"), field(authors, "author")])
    written = authors.filter(pl.len().over("author") >= MIN_PAPERS).select(user="author", item="item")
    if written.is_empty():
        raise InputError(f"{archive.path} has no author with {MIN_PAPERS} or more papers; is it a citation network?")
    cited = written.join(citations, on="item").select("user", item="cited").join(features, on="item", how="semi")
    return Tables(pl.concat([written, cited]).unique().sort("user", "item"), features, titles=titles)
