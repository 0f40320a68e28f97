"""FCR-u, the paper's equations 2 and 3: score(i, j) = sum of l_it * p_it / sum of l_it, over the item's features.

Every feature that user i never selected has one weight, l_i0. Dividing above and below by |B_j| * l_i0 leaves FCR-a's
mean, a sparse correction (l_it / l_i0 - 1) * p_it, and a divisor.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from featrec.core.interactions import Interactions
from featrec.core.sparse import Csr, Floats, Indices, floats
from featrec.core.stored import stored
from featrec.models.base import Model, Run, Seen
from featrec.models.published.collaborative import Settings
from featrec.models.published.common import warnings_for
from featrec.models.published.feature_centric import Averaging
from featrec.models.published.tuning import rating_size
from featrec.scoring.contributions import Contributions
from featrec.scoring.parts import FeatureMatch
from featrec.scoring.products import sampled_dots
from featrec.scoring.scorer import ItemIndex, Part, Users

_Z = 1.96


def wilson_weight(selected: ArrayLike, rated: ArrayLike) -> NDArray[np.float64]:
    """l_it: halfway between the centre and the lower end of the 95% Wilson interval for selected / rated."""
    n = np.asarray(rated, np.float64)
    share = np.asarray(selected, np.float64) / n
    centre = (share + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    sigma = _Z * np.sqrt(share * (1 - share) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
    return np.asarray(centre - sigma / 2)


@dataclass(slots=True)
class _Reweighting(Part):
    """What takes FCR-a's mean to (mean + correction) / (1 + attention)."""

    mean: Users
    correction: Part
    attention: Part

    def span(self, start: int, stop: int) -> Part:
        return _Reweighting(
            self.mean.span(start, stop), *(p.span(start, stop) for p in (self.correction, self.attention))
        )

    def add_scores(self, index: ItemIndex, out: Floats) -> None:
        mean, correction, attention = (index.scores(users) for users in self._each())
        out[:, : len(index)] += (correction - mean * attention) / (1 + attention)

    def pair_scores(self, index: ItemIndex, cells: Csr) -> Floats:
        mean, correction, attention = (index.pair_scores(users, cells) for users in self._each())
        return floats((correction - mean * attention) / (1 + attention))

    def explain(self, index: ItemIndex, item: int, split: Contributions) -> Contributions:
        divisor = 1 + index.explain(self._each()[-1], item).by_feature.sum()
        return split._replace(by_feature=self.correction.explain(index, item, split).by_feature / divisor)

    def personal(self) -> Indices:
        return self.correction.personal()

    def tastes(self) -> Csr | None:
        return self.correction.tastes()

    def _each(self) -> list[Users]:
        return self.mean._replace(parts=(self.correction, self.attention)).each_term()


@stored("fcr-u")
@dataclass(frozen=True, kw_only=True)
class Attentive(Averaging):
    def parts(self, users: Users, seen: Seen) -> tuple[Part, ...]:
        histories, items = seen.local, seen.items
        selected = histories.feature_ratings(items.features).counts
        rated = histories.rated().events.counts[selected.rows]
        attention = selected.with_data(wilson_weight(selected.data, rated) / wilson_weight(0, rated) - 1)
        own = attention.with_data(attention.data * sampled_dots(attention, users.vectors, self.feature_vectors))
        return (_Reweighting(users, FeatureMatch(own), FeatureMatch(attention)),)


def fit(data: Interactions, settings: Settings, run: Run) -> Model:
    settings = settings.completed(rating_size(data))
    head = Attentive.fit(data, settings, run)
    return Model(name="fcr-u", settings=settings.stored(), rating=head, warnings=warnings_for("fcr-u", data))
