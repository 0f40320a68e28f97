"""The default model's settings. What is left at None is chosen on a validation split, or takes its default."""

from dataclasses import asdict, dataclass, fields, replace
from typing import Annotated, Any

from featrec.models.fcr.rating.head import RatingFactors, RatingSettings
from featrec.models.settings import Between, Count, Factors, Penalty, Share, Weight


@dataclass(frozen=True)
class RankingSettings:
    factors: int = 128
    epochs: int = 4
    penalty: float = 4.0
    confidence: float = 15.0
    rarity: float = 0.2
    prominence: float = 0.15
    feature_weight: float = 1.0
    own: bool = True
    selected: float = 1.0
    neighbours: int | None = None
    ease: bool = True
    link_penalty: float = 20.0
    link_features: float = 0.4


@dataclass(frozen=True)
class Settings:
    tune: bool = True
    factors: Factors | None = None
    epochs: Count | None = None
    penalty: Penalty | None = None
    """The L2 regularization, relative to the noise that data of this density has, so that it suits any sample."""
    confidence: Annotated[float, Between(1, 1e4)] | None = None
    """How many unobserved pairs a typical event outweighs."""
    rarity: Share | None = None
    """Events on an item count in proportion to its popularity to the power -rarity."""
    prominence: Share | None = None
    """How much more a missing event says when the user is active and the item well known."""
    feature_weight: Annotated[float, Between(0, 1e3)] | None = None
    """The prior variance that known items' vectors get from their features, against that from themselves.
    At 0, features serve new items only."""
    own: bool | None = None
    selected: Weight | None = None
    """The weight, in the user's own evidence, of the tags that they chose."""
    neighbours: Annotated[int, Between(0, 10_000)] | None = None
    ease: bool | None = None
    """Whether the links between items are learned, or are cosines."""
    link_penalty: Penalty | None = None
    """The L2 regularization of learned links, relative to the root of an item's number of events."""
    link_features: Annotated[float, Between(0, 1e3)] | None = None
    """The weight of an item's features in them, against that of its events."""
    sequence: bool | None = None
    """Whether to learn from order and time, where the events have them."""
    rating_factors: RatingFactors | None = None
    rating_sweeps: Count | None = None
    rating_own: Weight | None = None
    rating_features: bool | None = None
    rating_company: bool | None = None
    rating_user_noise: bool | None = None
    rating_aspects: bool | None = None

    def given(self, kind: type, prefix: str = "") -> dict[str, Any]:
        """The settings of one head that the caller fixed."""
        values = {field.name: getattr(self, prefix + field.name) for field in fields(kind)}
        return {name: value for name, value in values.items() if value is not None}

    def rating(self) -> RatingSettings:
        return RatingSettings(**self.given(RatingSettings, "rating_"))

    def chosen(self, ranking: RankingSettings) -> dict[str, Any]:
        """What to pass back in to get the same model: with nothing left to search, only the blend is learned again."""
        values = asdict(replace(self, **asdict(ranking)))
        return {name: value for name, value in values.items() if value is not None}
