"""The features that a rating sampler's priors regress on, besides the items' own."""

from typing import NamedTuple

import numpy as np
lazy from scipy.sparse import hstack

from featrec.core.sparse import Csr, Floats, Ints, ints
from featrec.core.threads import Rows

COMPANY_ENTRIES = 4_000_000
"""The most ratings of one side that serve as features. Past it, long rows are thinned."""

_GOLDEN = (5**0.5 - 1) / 2


class Design(NamedTuple):
    features: Csr
    """rows x features"""
    fields: Ints
    """The features of one field share their prior."""


def side_by_side(*parts: Design) -> Design:
    """Several sets of features of the same rows as one, with their fields kept apart."""
    starts = np.cumsum([0] + [part.fields.max(initial=-1) + 1 for part in parts[:-1]])
    fields = np.concatenate([part.fields + start for part, start in zip(parts, starts, strict=True)])
    return Design(Csr.from_scipy(hstack([part.features.scipy() for part in parts])), ints(fields))


def one_feature(values: Floats) -> Design:
    return Design(Csr(np.arange(len(values) + 1), np.zeros(len(values), np.int32), values, 1), ints([0]))


def constant(height: int) -> Design:
    return one_feature(np.ones(height, np.float32))


def identity(height: int) -> Design:
    """Each row's id as a feature."""
    ones = constant(height).features
    return Design(ones._replace(indices=np.arange(height, dtype=np.int32), width=height), ones.indices)


def activity(ratings: Rows) -> Design:
    """The log of each row's number of ratings, centred on that of the typical rating."""
    logs = np.log(np.maximum(ratings.counts, 1), dtype=np.float32)
    return one_feature(logs - np.float32(np.average(logs, weights=ratings.counts)))


def company(ratings: Rows) -> Design:
    """Which items each user rated, or which users rated each item, at unit length (as in Koren's SVD++)."""
    most = np.inf if ratings.counts.sum() <= COMPANY_ENTRIES else COMPANY_ENTRIES / ratings.shape[0]
    return Design(Csr.stack(ratings.apply(_thinned, (most,))), np.zeros(ratings.shape[1], np.int32))


def _thinned(block: Csr, most: float) -> Csr:
    """About `most` entries a row at most. Rows drop the same columns first, so that they still overlap."""
    kept = block.keep(block.indices * _GOLDEN % 1 * np.repeat(block.counts, block.counts) < most)
    return kept.with_data(np.repeat(np.maximum(kept.counts, 1) ** -0.5, kept.counts))
