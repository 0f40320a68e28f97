"""The stored events and items, as tables that a fit takes beside the original files."""

from contextlib import closing
from pathlib import Path

import polars as pl

from featrec.data.receipts import COLUMN
from featrec.errors import InputError
from featrec.recommender import load
from featrec.service.changes import item_tables
from featrec.service.store import Store, store_beside


def stored(model: Path, store: Path | None = None) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Every event with its receipt, and every item as item, feature, weight, title. The service may be running."""
    store = store or store_beside(model)
    if not store.is_file():
        raise InputError(f"there is no store {store}: nothing has been served from this model")
    schema = load(model).schema
    with closing(Store(store)) as opened:
        parts = [pl.DataFrame(rows, infer_schema_length=None) for rows in opened.event_batches()]
        posted = opened.items()

    bare = pl.DataFrame(schema={"user": pl.String, "item": pl.String, "timestamp": pl.Int64, COLUMN: pl.String})
    events = pl.concat([bare, *parts], how="diagonal_relaxed")
    # Times only if the fit had them: all events must have one, or none.
    last = [COLUMN] if schema.newest is None else ["timestamp", COLUMN]
    catalogue = schema.read_features(item_tables(posted) if posted else [])
    items = catalogue.items.join(catalogue.features, "item", how="left").sort("item", "feature")
    return events.select(pl.exclude("timestamp", COLUMN), *last), items.select("item", "feature", "weight", "title")
