"""Items' dense vectors, such as embeddings of text or images: the cosine of an item's with the sum of the user's.

Much of what a vector holds has nothing to do with taste. So it is first projected onto the directions along which two
items of one user agree, by canonical correlation analysis (CCA; Hotelling, 1936), each weighted by how well they do.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
lazy from scipy.linalg import eigh

from featrec.core.sparse import Csr, Floats, Offsets, floats
from featrec.core.stored import stored
from featrec.models.base import Run, Seen
from featrec.models.fcr.blend import Gain
from featrec.models.fcr.data import RankingData
from featrec.models.fcr.settings import RankingSettings
from featrec.models.fcr.term import Term
from featrec.models.sampling import draw_users
from featrec.scoring.items import Items
from featrec.scoring.parts import VectorMatch
from featrec.scoring.scorer import Part

_DIMENSIONS = 128
_MOST_EVENTS = 200_000
_RIDGE = 0.5
_SHUFFLES, _ERRORS = 8, 4
_FEWEST_EVENTS = 300


@stored("embedding", "block mean projection is_telling")
@dataclass(frozen=True)
class Embedding(Term):
    block: str
    """The name of the vectors in the data."""
    mean: Floats
    projection: Floats
    """Their dimensions x at most `_DIMENSIONS`."""
    is_telling: bool
    """False if a user's items are no more alike in them than any others."""

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"vector {self.block}"

    @property
    def default_gain(self) -> Gain:  # type: ignore[override]
        return Gain().times(0.5, new=1.5).times(1 if self.is_telling else 0.02)

    @classmethod
    def fit(cls, data: RankingData, settings: RankingSettings, run: Run) -> Sequence[Self]:
        blocks = [block for block, vectors in data.source.vectors.items() if vectors.any()]
        return [data.once((cls, block), partial(cls._learn, block, data, run)) for block in blocks]

    @classmethod
    def _learn(cls, block: str, data: RankingData, run: Run) -> Self:

        rng, given = np.random.default_rng([run.seed, 5]), data.source.vectors[block]
        events = data.event_weights.strengths(data.source.histories(draw_users(data.by_user.counts, _MOST_EVENTS, rng)))
        has_vector = np.count_nonzero(given, axis=1) > 0
        events, items = events.keep(has_vector[events.indices]).narrowed()
        rarity = data.by_item.counts[items[events.indices]] ** -0.25
        x = events.with_data(events.data * rarity).scale_rows(events.counts.clip(1) ** -0.5).scipy()
        own = floats((x**2).sum(axis=0))  # An item paired with itself says nothing.

        # With few events, the vectors of new items must show where the centre is and how they spread.
        spread = unit_rows(given[rng.permutation(np.flatnonzero(has_vector))[:_MOST_EVENTS]])
        mean = spread.sum(axis=0) / np.float32(len(spread) + 1)
        spread, z = unit_rows(spread - mean), unit_rows(unit_rows(given[items]) - mean)
        sums, covariance = x @ z, (spread.T @ spread).astype(np.float64)
        covariance += np.eye(len(mean)) * (_RIDGE * covariance.trace() / len(mean) + 1e-9)
        agreements, directions = eigh(sums.T @ sums - (z.T * own) @ z, covariance)
        # Every direction keeps a little weight, which is all there is to go on while events are few.
        weights = np.sqrt(agreements.clip(0) / (agreements.clip(0).mean() + 1e-30) + _FEWEST_EVENTS / (x.nnz + 1))
        projection = floats((directions * weights)[:, ::-1][:, :_DIMENSIONS])

        def agreement(z: Floats) -> float:
            return float(np.square(x @ z).sum(dtype=np.float64))

        chance = [agreement(rng.permutation(z)) for _ in range(_SHUFFLES)]
        is_telling = x.nnz < _FEWEST_EVENTS or agreement(z) > np.mean(chance) + _ERRORS * np.std(chance)
        return cls(block, mean, projection, bool(is_telling))

    def place(self, items: Items, counts: Offsets, gains: Floats, given: Mapping[str, Floats]) -> Items:
        placed = np.zeros((len(items), self.projection.shape[1]), np.float32)
        if (vectors := given.get(self.block)) is not None:
            rows = np.flatnonzero(vectors.any(axis=1))
            placed[rows] = unit_rows((unit_rows(vectors[rows]) - self.mean) @ self.projection) * gains[rows, None]
        return replace(items, extras=items.extras | {self.name: placed})

    def part(self, seen: Seen, strengths: Csr, gains: Floats) -> Part:
        history, rows = seen.local.events.with_data(strengths.data).narrowed()
        rarity = seen.items.extras["events"][rows, None].clip(1) ** -0.25
        sums = history.scipy() @ (unit_rows(seen.items.extras[self.name][rows]) * rarity)
        return VectorMatch(floats(unit_rows(sums) * gains[:, None]), self.name, f"({self.block})")


def unit_rows(vectors: Floats) -> Floats:
    """A row of zeros stays so."""
    lengths = np.sqrt(np.einsum("jk,jk->j", vectors, vectors, dtype=np.float64))
    return floats(vectors * floats(1 / np.where(lengths > 1e-30, lengths, np.inf))[:, None])
