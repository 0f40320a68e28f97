"""The order of a user's events, and which of them were chosen together."""

import numpy as np
import polars as pl

from featrec.data.infer.roles import Roles
from featrec.data.io.numbers import read_numbers, survey_numbers

_EXACT = 2**53
"""Float64 holds every whole number up to here."""
_EXACT_BITS = int(np.float64(_EXACT).view(np.int64))
LAST = 2**63 - 1
"""The position of an event that has none, among events that do."""


def read_positions(roles: Roles, dated: bool) -> pl.Series | None:
    """Int64 keys with the order and the ties of the column's numbers.

    A key depends on its own cell alone, so those of different files or partitions compare. Gaps mean nothing.
    """
    table = roles.table
    # Beside times, a `position` is more often the slot in which the item was shown.
    usual = [] if dated else roles.named("position")
    column = roles.take(
        "position", (c for c in usual if survey_numbers(table, c).is_finite().sum() == len(table.frame))
    )
    if column is None:
        return None
    numbers = read_numbers(table, column).cast(pl.Float64)
    table.refuse(column, numbers.is_null(), "cannot be a position; fill it in, or ignore the column")
    table.refuse(column, numbers.abs() > 4e18, "is too large for a position")
    sizes = np.abs(numbers.to_numpy())
    keys = sizes.view(np.int64)  # The bits of floats that are not negative sort as the floats do.
    if (large := sizes >= _EXACT).any():
        whole = table.frame[column].cast(pl.Int64, strict=False).fill_null(numbers.cast(pl.Int64))
        keys = np.where(large, _EXACT_BITS - _EXACT + whole.abs().to_numpy(), keys)
    return pl.Series("position", np.where(numbers < 0, -keys, keys))


def likely_baskets(roles: Roles) -> list[str]:
    stated = roles.stated("basket")
    return (
        [c for c in roles.named("basket") if not roles.table.frame[c].dtype.is_nested()] if stated is None else stated
    )


def read_baskets(roles: Roles) -> pl.Series | None:
    """Ids in the source's type, and null for an event in no basket."""
    table = roles.table
    column = roles.take("basket", likely_baskets(roles))
    if column is None:
        return None
    if (cells := table.frame[column]).dtype.is_nested():
        raise table.error(0, column, f"ids must be text or numbers, not {cells.dtype}")
    return cells if cells.count() else None
