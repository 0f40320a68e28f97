"""Tables that only list items, or pairs of user and item."""

import polars as pl

from featrec.data.ids import id_texts
from featrec.data.infer.roles import Roles
from featrec.data.sources import Source, read_table


def read_pairs(source: Source) -> pl.DataFrame:
    """user, item: as text, in the source's order."""
    roles = Roles(read_table(source, "pairs"))
    user, item = roles.pair()
    return pl.DataFrame({"user": id_texts(roles.table.ids(user)), "item": id_texts(roles.table.ids(item))})


def read_items(source: Source) -> pl.DataFrame:
    """item: as `read_pairs`."""
    roles = Roles(read_table(source, "items"))
    return id_texts(roles.table.ids(roles.item())).to_frame("item")
