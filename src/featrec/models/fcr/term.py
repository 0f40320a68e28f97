"""What a term of the ranking score is. Each is one module, named once in `model.TERMS`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, Self

from featrec.core.sparse import Csr, Floats, Offsets
from featrec.models.base import Run, Seen
from featrec.models.fcr.blend import Gain
from featrec.models.fcr.data import RankingData
from featrec.models.fcr.settings import RankingSettings
from featrec.scoring.items import Items
from featrec.scoring.scorer import Part


class Term(ABC):
    """A frozen, `@stored` dataclass. Its value for a user and an item is multiplied by a gain for each of the two,
    which the blend learns. The item's gain is built in beforehand, by `weighted` or by `place`."""

    name: ClassVar[str]
    default_gain: ClassVar[Gain]
    has_own_scale: ClassVar[bool] = False
    """If not, it is scaled so that a typical user's top scores are about 1."""

    @classmethod
    @abstractmethod
    def fit(cls, data: RankingData, settings: RankingSettings, run: Run) -> Sequence[Self]:
        """One as a rule, and none if the settings or the data leave no room for the term."""

    @abstractmethod
    def part(self, seen: Seen, strengths: Csr, gains: Floats) -> Part:
        """The term for some users, given the strength of each of their pairs and each user's gain."""

    def weighted(self, gains: Floats) -> Self:
        """With the fitted items' gains built in, where the term itself holds something for each."""
        return self

    def place(self, items: Items, counts: Offsets, gains: Floats, given: Mapping[str, Floats]) -> Items:
        """Fitted or new items, with what the term keeps in each.

        `counts` are their events at the fit, and `given` their dense vectors, as in `Interactions.vectors`.
        """
        return items

    def without_features_of_known_items(self) -> Self:
        """For a model whose features serve new items only."""
        return self

    @property
    def neighbours(self) -> Csr | None:
        """items x items, if the term has learned which items are alike."""
        return None
