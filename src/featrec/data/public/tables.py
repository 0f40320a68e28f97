"""What a loader gives: plain tables with readable names."""

from dataclasses import dataclass

import polars as pl

from featrec.core.progress import Progress, silent
from featrec.data import Dataset
from featrec.data.entities.vocabulary import feature_keys

PAIR = ["user", "item"]


@dataclass(frozen=True)
class Tables:
    events: pl.DataFrame
    """user, item[, rating][, timestamp]"""
    features: pl.DataFrame | None = None
    """item, feature"""
    tags: pl.DataFrame | None = None
    """user, item, tag[, timestamp]"""
    titles: pl.DataFrame | None = None
    """item, title"""

    def named(self) -> dict[str, pl.DataFrame]:
        """The tables that this data set has. Items that nobody chose are left out, as in the paper."""
        items = self.events.select("item").unique()
        tables = {name: table for name, table in vars(self).items() if table is not None}
        return {name: table.join(items, on="item", how="semi", maintain_order="left") for name, table in tables.items()}

    def dataset(self, progress: Progress = silent) -> Dataset:
        tables = self.named()
        features = [tables[name] for name in ("features", "titles") if name in tables]
        return Dataset(tables["events"], features=features or None, tags=tables.get("tags"), progress=progress)


def with_names(table: pl.DataFrame, column: str, names: pl.DataFrame) -> pl.DataFrame:
    """Replace a column of ids, given a table of id and name.

    The paper counts each id as a feature of its own, and `Dataset` would merge "hip hop" with "Hip Hop".
    So all but the commonest of such names, and any id without a name, show their id.
    """
    uses = table.group_by(id=column).len()
    used = names.drop_nulls().join(uses, on="id").sort("len", "id", descending=[True, False])
    keys = feature_keys(used["name"])
    distinct = (
        pl.when(keys.is_first_distinct() & (keys != "")).then("name").otherwise(pl.format("{} #{}", "name", "id"))
    )
    used = used.with_columns(name=distinct).unique("id", keep="first")
    return table.with_columns(pl.col(column).replace_strict(used["id"], used["name"], default="#" + pl.col(column)))


def field(table: pl.DataFrame, name: str) -> pl.DataFrame:
    """An item column and a column called `name`, as features of the form name=value."""
    return table.select("item", feature=f"{name}=" + pl.col(name)).drop_nulls()
