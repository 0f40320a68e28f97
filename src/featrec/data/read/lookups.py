"""Files that give ids their names, such as HetRec's tags.dat and artists.dat."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from featrec.data.ids import id_texts
from featrec.data.infer.roles import Roles
from featrec.data.io import limits
from featrec.data.io.names import plain, stem
from featrec.data.io.table import Table
from featrec.data.report import Reading
from featrec.data.sources import Source, read_table, several


class Lookups(NamedTuple):
    titles: list[pl.DataFrame]
    """item, title: from the lookups for the items."""
    names: dict[str, dict[str, str]]
    """From the others, as `ReadOptions.names`."""
    readings: list[Reading]


def read_lookups(sources: Source | Mapping[str, Source] | None, tables: Sequence[Table], item: str) -> Lookups:
    """`item` is the events' column of items.

    A mapping says which column of `tables`, or `item` or `tag`, each lookup serves. Otherwise that follows from the
    name of the lookup's first column (tagID), or else of its file (artists.dat).
    """
    columns = {"item", *(column for table in tables for column in table.frame.columns)}
    lookups = Lookups([], {}, [])
    for target, source in sources.items() if isinstance(sources, Mapping) else ((None, s) for s in several(sources)):
        roles = Roles(table := read_table(source, "names"))
        if table.frame.width < 2:
            raise table.fault("a file of names needs a column of ids and a column of names")
        key, second = table.frame.columns[:2]
        roles.claim("id", [key])
        name = roles.need("title", [{"title"}, {"name", "value", "label"}, {plain(second)}])
        table.limit(name, limits.NAME_BYTES)
        hints = [target] if target else [key, Path(table.name).name.partition(".")[0]]
        served = next(filter(None, (_served(hint, columns) for hint in hints if plain(hint) != "id")), None)
        if served is None:
            raise table.fault("cannot tell which column it names; give the option names as COLUMN=FILE")

        pairs = pl.DataFrame({"item": id_texts(table.ids(key)), "title": id_texts(table.frame[name])})
        pairs = pairs.drop_nulls().group_by("item").min().sort("item")
        if "item" in served or item in served:
            lookups.titles.append(pairs)
        else:
            lookups.names.update({plain(column): dict(pairs.iter_rows()) for column in served})
        roles.uses.update({name: f"name for {' and '.join(served)}"} | dict.fromkeys(roles.rest(), "left out"))
        lookups.readings.append(Reading.of("names", roles))
    return lookups


def _served(hint: str, columns: set[str]) -> list[str]:
    stems = {"tag", "feature"} if stem(hint) in ("tag", "feature") else {stem(hint)}
    return sorted(column for column in columns if stem(column) in stems)
