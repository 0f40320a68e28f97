"""What every model is: one or two heads in the additive form, and how they were fitted."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

from featrec.core.histories import Histories
from featrec.core.patched import Patched
from featrec.core.progress import Progress, silent
from featrec.core.sparse import Csr, Floats, Indices
from featrec.core.stored import stored
from featrec.core.threads import SERIAL, Workers
from featrec.models.complements import Complements
from featrec.models.trends import Moment, Trends
from featrec.scoring.items import Items
from featrec.scoring.scorer import ItemIndex, Part, Users


@dataclass(frozen=True)
class Run:
    """What a fit needs besides data and settings. Only `seed` may change the result."""

    seed: int = 0
    workers: Workers = SERIAL
    progress: Progress = silent


@dataclass(frozen=True)
class Audience:
    """The events on some items, with the fitted side of the users who made them."""

    events: Csr
    """items x these users: event weights."""
    ratings: Floats | None
    """One for each entry of `events`, NaN where there is none."""
    vectors: Floats
    baselines: Floats

    def rating_matrix(self) -> Csr:
        return Histories(self.events, self.ratings).rating_matrix()


class Seen(NamedTuple):
    """Some users' histories, with the items in them."""

    histories: Histories
    items: Items
    local: Histories
    """The same pairs, with their columns numbered as the rows of `items`."""
    attributes: Csr | None = None
    """users x the fit's attributes, as in `Interactions.user_features`."""


@stored("head", "user_vectors user_baselines feature_vectors items")
@dataclass(frozen=True, kw_only=True)
class Head:
    """One question, ranking or rating, answered in the form of `featrec.scoring.scorer`.

    A model subclasses it with the state that it needs to place new users and items. Fields hold only what the
    model file can store: numbers, strings, None, tuples, dicts, arrays, `Csr`, and `@stored` classes of these.
    """

    per_user: ClassVar[tuple[str, ...]] = ("user_vectors", "user_baselines")
    """The fields with one row per fitted user: all that must go when a user is erased."""
    impersonal: ClassVar[bool] = False
    """Whether everyone gets the same list."""
    cold_start: ClassVar[bool] = False
    """Whether the head has its own list for users of no known taste, who otherwise get the popular items."""

    user_vectors: Floats
    user_baselines: Floats
    feature_vectors: Floats
    items: Items

    @property
    def neighbours(self) -> Csr | None:
        """items x items, if the head has learned which items are alike."""
        return None

    @property
    def uses_attributes(self) -> bool:
        """Whether attributes alone are enough for a personal list."""
        return False

    def fold_users(self, histories: Histories, items: Items) -> tuple[Floats, Floats]:
        """The vectors and baselines of users, from their histories (which may be empty) over `items`."""
        raise NotImplementedError

    def fold_items(self, features: Csr, itself: Items | None = None, audience: Audience | None = None) -> Items:
        """Place items from their raw feature weights, as in `Interactions.features`.

        `itself` holds the same items as fitted, when only their features were corrected: their own part stays.
        `audience` holds the events on items that were not fitted; a model may learn their own part from it.
        """
        raise NotImplementedError

    def place(
        self,
        features: Csr,
        vectors: Mapping[str, Floats],
        itself: Items | None = None,
        audience: Audience | None = None,
    ) -> Items:
        """`fold_items`, for a head that also learns from `Interactions.vectors`. Any of them may be missing."""
        return self.fold_items(features, itself, audience)

    def parts(self, users: Users, seen: Seen) -> tuple[Part, ...]:
        """The terms beside the dot product, which are derived from the histories on demand and never stored."""
        return ()

    def users(
        self, histories: Histories, index: ItemIndex, fitted: Indices | None = None, attributes: Csr | None = None
    ) -> Users:
        """Users ready to be scored. `fitted` gives the row of each who is still as fitted, and -1 for the others."""
        items, columns = index.covering(histories.events)
        local = histories if columns is histories.events else replace(histories, events=columns)
        if fitted is None or (len(fitted) and fitted.max() < 0):
            vectors, baselines = self.fold_users(local, items)
        else:
            vectors, baselines = self.user_vectors.take(fitted, 0), self.user_baselines[fitted]
            if len(changed := (fitted < 0).nonzero()[0]):
                vectors[changed], baselines[changed] = self.fold_users(local.take(changed), items)
        seen = Seen(histories, items, local, attributes)
        return Users(vectors, baselines, self.parts(Users(vectors, baselines), seen))

    @property
    def trends(self) -> Trends | None:
        """As at the fit, if the head follows what is popular now."""
        return None

    def at(self, moment: Moment, users: Users, histories: Histories, index: ItemIndex) -> Users:
        """`users` with the terms that depend on order and time, on top of their lasting taste."""
        return users

    def index(self) -> ItemIndex:
        """The fitted items, ready to be scored. Keep it: it holds their search index."""
        return ItemIndex(self.feature_vectors, Patched.of(self.items))

    def importance(self) -> Floats | None:
        """How representative each feature is, if the model has a measure of its own."""
        return None


@stored("model", "name settings ranking rating complements validation notes warnings")
@dataclass(frozen=True, kw_only=True)
class Model:
    """A fitted model. It has one head or both; with one, that head answers both questions."""

    name: str
    settings: dict[str, Any]
    """As chosen: passing them back in gives this model again."""
    ranking: Head | None = None
    rating: Head | None = None
    complements: Complements | None = None
    """What goes with what in a basket, if the fit learned it."""
    validation: dict[str, float] = field(default_factory=dict)
    """Named figures measured on events held out from the training data."""
    notes: tuple[str, ...] = ()
    """Sentences for the fit report."""
    warnings: tuple[str, ...] = ()

    @property
    def heads(self) -> list[Head]:
        return [head for head in (self.ranking, self.rating) if head is not None]
