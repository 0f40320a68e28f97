"""Files that give ids their names, such as HetRec's tags.dat and artists.dat."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from featrec.data import headers, limits
from featrec.data.ids import id_texts
from featrec.data.roles import Roles
from featrec.data.sources import Source, read_table, several
from featrec.data.table import Table


def read_lookups(
    sources: Source | Mapping[str, Source], tables: Sequence[Table]
) -> list[tuple[Roles, list[str], pl.DataFrame]]:
    """For each lookup: how it was read, the plain names of the columns that it serves, and its id and name columns.

    A mapping says which column, or `item` or `tag`, each one serves. Otherwise that follows from the name of the
    lookup's first column (tagID), or else of its file (artists.dat).
    """
    columns = {column for table in tables for column in table.frame.columns}
    lookups = []
    for target, source in sources.items() if isinstance(sources, Mapping) else ((None, s) for s in several(sources)):
        roles = Roles(table := read_table(source, "names"))
        if table.frame.width < 2:
            raise table.fault("a file of names needs a column of ids and a column of names")
        key = table.frame.columns[0]
        roles.claim("id", [key])
        name = roles.need("title", [{"title"}, {"name", "value", "label"}, {headers.plain(table.frame.columns[1])}])
        table.limit(name, limits.CELL_BYTES)
        hints = [target] if target else [key, Path(table.name).name.partition(".")[0]]
        served = next(filter(None, (_served(hint, columns) for hint in hints if headers.plain(hint) != "id")), None)
        if served is None:
            raise table.fault("cannot tell which column it names; give the option names as COLUMN=FILE")
        roles.uses.update({name: f"name for {', '.join(served)}"} | dict.fromkeys(roles.rest(), "left out"))
        pairs = pl.DataFrame({"id": id_texts(table.ids(key)), "name": id_texts(table.frame[name])})
        lookups.append((roles, served, pairs.drop_nulls().group_by("id").min().sort("id")))
    return lookups


def _served(hint: str, columns: set[str]) -> list[str]:
    if headers.stem(hint) == "item":
        return ["item"]
    stems = {"tag", "feature"} if headers.stem(hint) in ("tag", "feature") else {headers.stem(hint)}
    return sorted({headers.plain(column) for column in columns if headers.stem(column) in stems})
