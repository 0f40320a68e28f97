"""The item side of the score, with the indexes that scoring builds over it on demand."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from featrec.core.sparse import Csr, Floats, Indices, Ints, floats
from featrec.core.stored import stored
from featrec.scoring.products import add_dense, pack
from featrec.scoring.quantized import STRIP, QuantizedItems, screen
from featrec.scoring.topk import select

_SCREENED_WIDTH = 12
"""A shorter vector is hardly more to read than its quantized copy and bounds."""


@stored("items", "features vectors shared direct extras sources")
@dataclass(frozen=True)
class Items:
    features: Csr
    """items x features: x"""
    vectors: Floats
    """shared_j * sum over t of x_jt * f_t + e_j"""
    shared: Floats
    direct: Floats
    extras: dict[str, Floats] = field(default_factory=dict)
    """By name: whatever else a model or one of its terms keeps, with a row for each item."""
    sources: Csr | None = None
    """items x the fitted items: the links that lead to an item with no event, if the model has any."""

    @classmethod
    def build(
        cls,
        features: Csr,
        feature_vectors: Floats,
        itself: Floats | None = None,
        shared: ArrayLike = 1,
        direct: ArrayLike = 1,
    ) -> Items:
        shared, direct = (floats(np.broadcast_to(floats(gain), features.height)) for gain in (shared, direct))
        vectors = floats(features.scale_rows(shared).scipy() @ feature_vectors)
        return cls(features, vectors if itself is None else vectors + floats(itself), shared, direct)

    @classmethod
    def stack(cls, blocks: Sequence[Items]) -> Items:
        columns = zip(*((block.vectors, block.shared, block.direct) for block in blocks), strict=True)
        extras = {name: np.concatenate([block.extras[name] for block in blocks]) for name in blocks[0].extras}
        vectors, shared, direct = map(np.concatenate, columns)
        sources = Csr.stack([block.links for block in blocks]) if any(block.sources for block in blocks) else None
        return cls(Csr.stack([block.features for block in blocks]), vectors, shared, direct, extras, sources)

    def __len__(self) -> int:
        return len(self.vectors)

    def take(self, rows: Indices) -> Items:
        extras = {name: values[rows] for name, values in self.extras.items()}
        features, sources = self.features.take(rows), self.sources and self.sources.take(rows)
        return Items(features, self.vectors[rows], self.shared[rows], self.direct[rows], extras, sources)

    @property
    def links(self) -> Csr:
        return self.sources or Csr.empty(len(self), 0)

    def itself(self, feature_vectors: Floats) -> Floats:
        """e_j, which is exactly zero for an item whose vector is its features' but for rounding."""
        rest = self.vectors - Items.build(self.features, feature_vectors, shared=self.shared).vectors
        rest[np.abs(rest).sum(axis=1) <= 1e-6 * np.abs(self.vectors).sum(axis=1)] = 0
        return rest

    @cached_property
    def panels(self) -> Floats:
        return pack(self.vectors)

    def packed(self, extra: str) -> Floats:
        """`panels`, of the vectors among the extras."""
        if (key := f"panels of {extra}") not in vars(self):
            vars(self)[key] = pack(self.extras[extra])
        found: Floats = vars(self)[key]
        return found

    @cached_property
    def postings(self) -> Csr:
        """features x items: x_jt * direct_j"""
        return self.features.scale_rows(self.direct).transpose()

    @cached_property
    def by_source(self) -> Csr:
        """the fitted items x items"""
        return self.links.transpose()

    @cached_property
    def by_feature(self) -> Csr:
        """features x items: x_jt"""
        return self.features.transpose()

    @cached_property
    def quantized(self) -> QuantizedItems:
        return QuantizedItems.of(self.vectors)

    def add_dense(self, vectors: Floats, baselines: Floats, out: Floats) -> None:
        """Add each user's baseline and dot products to the first columns of `out`."""
        add_dense(vectors, baselines, self.panels, out)

    def is_worth_screening(self, users: int, k: int) -> bool:
        """Each place of a list costs a second look at a strip or two. A lone user waits on memory, so gains more."""
        return self.vectors.shape[1] >= _SCREENED_WIDTH and len(self) >= (4 if users < 4 else 12) * k * STRIP

    def screen(self, vectors: Floats, baselines: Floats, out: Floats, items: Ints, scores: Floats) -> None:
        """The lists that `add_dense` and then `select` would give."""
        for user in screen(vectors, baselines, self.vectors, *self.quantized, out, items, scores).nonzero()[0]:
            one = slice(user, user + 1)
            self.add_dense(vectors[one], baselines[one], out[one])
            select(out[one], items[one], scores[one])
