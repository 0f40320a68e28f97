"""The columns by which events and a catalogue join, where their names alone would mislead."""

from collections.abc import Sequence
from contextlib import suppress

import polars as pl

from featrec.data.encoders.categories import is_id_name
from featrec.data.ids import id_texts
from featrec.data.infer import headers
from featrec.data.infer.roles import Roles
from featrec.data.io.names import plain
from featrec.data.io.table import Table
from featrec.errors import InputError

_ENDINGS = tuple(name for level in headers.USUAL["item"] for name in level if name.endswith(("id", "sku", "asin")))


def likely_item(events: Roles) -> str | None:
    with suppress(InputError):
        events.find("user", default="1")
    with suppress(InputError):
        return events.chosen_item("2")
    return None


def shared_key(events: Roles, catalogues: Sequence[Table]) -> dict[str, list[str]]:
    """As a stated role: a column of item ids that a catalogue has too, if it joins more events than the usual one."""
    if events.stated("item") is not None or not catalogues:
        return {}
    frame, usual = events.table.frame, likely_item(events)
    keys = [c for table in catalogues for c in table.frame if plain(c.name).endswith(_ENDINGS) or plain(c.name) == "id"]
    names = {plain(key.name) for key in keys} - {"id"}
    shared = [column for column in frame.columns if plain(column) in names]
    if len(shared) != 1 or shared == [usual]:
        return {}
    keys = [key for key in keys if _is_a_key(key)]

    def joined(column: str | None) -> float:
        return 0 if column is None else max((_overlap(frame[column], key) for key in keys), default=0)

    is_key = any(plain(key.name) == plain(shared[0]) for key in keys)
    return {"item": shared} if is_key and joined(shared[0]) > joined(usual) else {}


def matching_key(catalogue: Roles, known_as: Sequence[str], event_items: pl.Series) -> dict[str, list[str]]:
    """As a stated role: the one column that holds the events' items, if the usual one holds none of them."""
    frame = catalogue.table.frame
    if catalogue.stated("item") is not None or not len(event_items):
        return {}
    with suppress(InputError):
        if _overlap(event_items, frame[catalogue.item(known_as)]):
            return {}
    # Any column of small numbers holds some ids by chance.
    named = (c for c in frame if is_id_name(c.name) or (c.dtype == pl.String and c.str.contains("[^0-9.,]").any()))
    matches = [cells.name for cells in named if _is_a_key(cells) and _overlap(event_items, cells) >= 0.5]
    return {"item": matches} if len(matches) == 1 else {}


def _is_a_key(cells: pl.Series) -> bool:
    return (ids := _single(cells)).n_unique() > 0.9 * len(ids)


def _single(cells: pl.Series) -> pl.Series:
    """The ids in a column, which may be one of lists."""
    return (cells.explode() if cells.dtype.is_nested() else cells).drop_nulls()


def _overlap(items: pl.Series, key: pl.Series) -> float:
    """The share of a sample of the items that the key has."""
    sample = id_texts(_single(items.gather_every(1 + len(items) // 10_000)).unique())
    key = id_texts(_single(key))
    return key.filter(key.is_in(sample.implode())).n_unique() / max(len(sample), 1)
