"""A rating head made of a Markov chain's averages: one factor model for each stretch of the chain, laid end to end.

The first lane of each stretch is a bias. In an item's vector it is the item's; in a user's it is a constant, and the
user's own bias is in their baseline.
"""

from dataclasses import dataclass, replace

import numpy as np

from featrec.core.histories import Histories
from featrec.core.sparse import Csr, Floats, floats
from featrec.core.stored import stored
from featrec.models.base import Audience, Head
from featrec.scoring.items import Items
from featrec.scoring.products import sampled_dots
from featrec.solvers.gibbs import ridge

_STORED_ROWS = 1_000_000
_SHORTEST_STRETCH = 20


@stored("population", "mean scale typical_user typical_item user_penalties item_penalties")
@dataclass(frozen=True)
class Population:
    """What the chain learned about users and items at large. Arrays are stretches x width, in units of `scale`."""

    mean: float
    scale: float
    typical_user: Floats
    typical_item: Floats
    """Counted in the users' baselines, and left out of the items' vectors."""
    user_penalties: Floats
    item_penalties: Floats

    def user_side(self, drawn: Floats) -> tuple[Floats, Floats]:
        """Vectors and baselines, from users x stretches x width with each user's bias in lane 0."""
        stretches = len(self.typical_item)
        vectors = drawn / np.float32(stretches)
        biases = vectors[:, :, 0].sum(axis=1)
        vectors[:, :, 0] = 1 / stretches
        biases += np.einsum("isk,sk->i", vectors, self.typical_item)
        return floats(vectors.reshape(len(drawn), self.typical_item.size)), floats(self.mean + self.scale * biases)


@stored("averaged", "population")
@dataclass(frozen=True, kw_only=True)
class AveragedHead(Head):
    """Places a new user, or the own part of a new item, by one ridge regression in each stretch."""

    population: Population

    def weigh(self, features: Csr) -> Csr:
        """x, from raw feature weights."""
        raise NotImplementedError

    def unrated(self, x: Csr) -> Items:
        """Items that are known by their features alone."""
        return Items.build(x, self.feature_vectors)

    def fold_users(self, histories: Histories, items: Items) -> tuple[Floats, Floats]:
        known = self.population
        ratings, rated = histories.rating_matrix().narrowed()
        ratings = ratings.with_data((ratings.data - known.mean) / known.scale)
        others = items.vectors[rated].reshape(-1, *known.typical_item.shape) / known.scale + known.typical_item
        priors = zip(known.typical_user, known.user_penalties, strict=True)
        return known.user_side(np.stack([ridge(ratings, others[:, s], *prior) for s, prior in enumerate(priors)], 1))

    def fold_items(self, features: Csr, itself: Items | None = None, audience: Audience | None = None) -> Items:
        items = self.unrated(self.weigh(features))
        if itself is not None:
            return replace(items, vectors=items.vectors + (itself.vectors - self.unrated(itself.features).vectors))
        if audience is None or audience.ratings is None:
            return items
        ratings = audience.rating_matrix()
        expected = sampled_dots(ratings, items.vectors, floats(audience.vectors)) + audience.baselines[ratings.indices]
        residuals, penalties = ratings.with_data(ratings.data - expected), self.population.item_penalties
        users = audience.vectors.reshape(-1, *penalties.shape) * len(penalties)
        users[:, :, 0] = 0
        stretches = [ridge(residuals, users[:, s], 0 * penalty, penalty) for s, penalty in enumerate(penalties)]
        return replace(items, vectors=items.vectors + np.hstack(stretches))


def stretches_for(sweeps: int, rows: int, most: int) -> int:
    """Fewer for a short chain, and for a model that stores many users, items and features."""
    return max(min(most, sweeps // _SHORTEST_STRETCH, _STORED_ROWS // rows), 1)
