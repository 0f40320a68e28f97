"""What was chosen together, as a matrix of baskets x items that holds each entry's age in days."""

import numpy as np
import polars as pl

from featrec.core.cells import cell_keys, combine
from featrec.core.events import Events
from featrec.core.sparse import Csr, Floats, Indices, Ints, floats, ints
from featrec.core.timeline import DAY
from featrec.data.ids import Ids
from featrec.data.numbering import number_ids


def with_baskets(events: Events, frame: pl.DataFrame) -> Events:
    """With a number for each distinct user and basket id, if the events' rows have such ids."""
    if "basket" not in frame:
        return events
    ids = frame["basket"].cast(pl.String) if frame["basket"].dtype in (pl.Categorical, pl.Enum) else frame["basket"]
    keys = pl.Series(cell_keys(events.users, ids.rank("dense").fill_null(0).to_numpy()))
    return events._replace(baskets=ints(np.where(ids.is_null(), -1, keys.rank("dense").cast(pl.Int32) - 1)))


def basket_matrix(events: Events, n_items: int, now: int) -> Csr | None:
    """Without times, every age is 0."""
    if events.baskets is None or not (placed := events.baskets >= 0).any():
        return None
    times = events.times[placed] if events.dated and events.times is not None else np.full(placed.sum(), now)
    return _matrix(events.baskets[placed], events.items[placed], floats(np.maximum(now - times, 0) / DAY), n_items)


def with_guests(baskets: Csr | None, guests: pl.DataFrame, items: Ids) -> Csr | None:
    """With the baskets that have no user, less the items that nothing else names. They get the median age."""
    columns = items.find(guests["item"])
    if not (known := columns >= 0).any():
        return baskets
    ages = np.full(known.sum(), 0 if baskets is None else np.median(baskets.data), np.float32)
    more = _matrix(number_ids(guests["basket"].filter(known))[1], columns[known], ages, len(items))
    return more if baskets is None else Csr.stack([baskets, more])


def _matrix(baskets: Indices, items: Ints, ages: Floats, n_items: int) -> Csr:
    matrix, latest = combine(baskets, items, (int(baskets.max()) + 1, n_items), ratings=ages)
    assert latest is not None
    return Csr(np.unique(matrix.indptr), matrix.indices, latest, n_items)
