"""What the terms of a score say of themselves, in an explanation and in a short reason."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from featrec.core.sparse import Floats, Ints


class Contribution(NamedTuple):
    """What a term adds to one score, where that is no feature's merit."""

    kind: str
    label: str
    value: float
    sources: Ints = np.empty(0, np.int32)
    """The items of the user's history that it comes from, if any."""
    by_source: Floats = np.empty(0, np.float32)
    note: str = ""
    """Its evidence in words, where that is no list of items."""
    attribute: int = -1
    """The user's attribute that it comes from, if any, whose name is then its label."""


class Contributions(NamedTuple):
    """One score, split up. The values add up to it."""

    baseline: float
    features: Ints
    by_feature: Floats
    itself: float
    """u_i . e_j"""
    others: tuple[Contribution, ...] = ()

    def adding(self, other: Contribution) -> Contributions:
        return self._replace(others=(*self.others, other))


class Grounds(NamedTuple):
    """One term of some scores, as the end of their reasons."""

    values: Floats
    phrases: Sequence[str]
    """Such as "trending" or "after {}", where the source's title goes. Empty where there is nothing to say."""
    sources: Ints | None = None
    """An item for each score, or -1."""
    prominence: float = 1
    """What the values are multiplied by when terms compete for the reason."""
