"""The sampled softmax loss that the blend is fitted by. Its negatives are the items near the top of a user's list."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy import optimize

from featrec.core.sparse import Floats, Ints, Mask, floats
from featrec.models.fcr.blend import KNOWN, NEW, Blend, fame

_PRIOR = 100.0
_JUDGED = 20
_HOPELESS = 0.001


@dataclass(frozen=True)
class SoftmaxLoss:
    """Lists of items that compete for a user's top places, one a row."""

    items: Ints
    """lists x candidates; -1 pads."""
    terms: Floats
    """terms x lists x candidates"""
    chosen: Floats
    """lists x candidates: the weight of each held-out event."""
    activity: Floats
    traits: Floats
    known: Mask

    def _scores(self, blend: Blend) -> tuple[Floats, Floats]:
        terms = blend.item_gains(self.traits, self.known).take(self.items, axis=1) * self.terms
        terms *= blend.user_gains(self.activity)[:, :, None]
        scores = terms.sum(axis=0) + blend.popularity_bias(self.traits, self.known)[self.items]
        scores[self.items < 0] = -np.inf
        return terms, scores

    def dcg(self, blend: Blend) -> Floats:
        """Of each list, in the blend's order."""
        order = np.argsort(-self._scores(blend)[1], axis=1, kind="stable")[:, :_JUDGED]
        return floats(np.take_along_axis(self.chosen, order, 1) @ (1 / np.log2(np.arange(order.shape[1]) + 2)))

    def __call__(self, blend: Blend) -> tuple[float, NDArray[np.float64]]:
        """-sum of chosen * log(softmax + a floor), and its gradient. The floor gives up on events far from the top."""
        items, known, traits = self.items, self.known, self.traits
        terms, scores = self._scores(blend)
        chances = np.exp(scores - scores.max(axis=1, keepdims=True))
        chances /= chances.sum(axis=1, keepdims=True)
        pull = self.chosen * chances / (chances + _HOPELESS)
        slope = floats(chances * pull.sum(axis=1, keepdims=True) - pull)

        places = items.clip(0).ravel().astype(np.intp)

        def by_item(values: Floats) -> NDArray[Any]:
            return np.bincount(places, values.ravel(), len(known))

        terms *= slope
        totals = np.array([by_item(term) for term in terms])
        columns = [totals[:, known] @ traits[known], totals[:, ~known] @ traits[~known], terms.sum(2) @ self.activity]
        gradient = np.append(np.column_stack(columns), by_item(slope) @ fame(traits, known))
        return -float((self.chosen * np.log(chances + _HOPELESS)).sum(dtype=np.float64)), gradient


def minimize(losses: Sequence[SoftmaxLoss], default: Blend) -> Blend:
    """The best weights, with L2 regularization that holds them near the default while events are few."""
    centre, strengths = default.flat(), np.full(default.table.shape, _PRIOR)
    strengths[0, KNOWN][0] = strengths[0, NEW][0] = _PRIOR / 10  # The first term sets the scale of the scores.
    strength = np.append(strengths, _PRIOR / 10)

    def objective(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        blend = default.with_flat(weights)
        loss, gradient = map(sum, zip(*(loss(blend) for loss in losses), strict=True))
        pull = strength * (weights - centre)
        return loss + pull @ (weights - centre) / 2, gradient + pull

    # Popularity stays a merit, or an item about which nothing is known could outrank a fair match.
    bounds = [(-8, 8)] * strengths.size + [(0.05, 8)]
    found = optimize.minimize(objective, centre, jac=True, bounds=bounds, options={"maxiter": 40})
    return default.with_flat(found.x)
