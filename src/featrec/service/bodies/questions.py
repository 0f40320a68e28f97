"""The bodies of the requests that only read, each with its call to the library.

A class's docstring is its OpenAPI description.
"""

from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

import polars as pl
from pydantic import Field, create_model, model_validator

from featrec import options
from featrec.data.ids import id_text
from featrec.errors import concerning
from featrec.recommender import Recommender
from featrec.service.bodies.fields import MAX_ROWS, MAX_USERS, Body, Id, Many, Name, Pair, Some, Top, either, example

_Cap = Annotated[int, Field(ge=1)]
_AS_JSON: dict[Any, Any] = {
    int: Annotated[int, Field(le=MAX_ROWS)],
    str: Name,
    options.Time: Annotated[Name | float, either("a time in ISO 8601, or epoch seconds")],
    options.Names: Many[Name],
    options.Items: Annotated[list[Id], Field(fail_fast=True)],
    options.History: Annotated[
        Many[Id] | Annotated[dict[str, float], Field(max_length=MAX_ROWS)],
        either("an array of items, or an object of items and their ratings"),
    ],
    options.Caps: Annotated[
        Annotated[dict[Name, _Cap], Field(max_length=MAX_ROWS)] | Annotated[tuple[Name, _Cap], Field(strict=False)],
        either('an object of fields and whole numbers above 0, as in {"author": 2}'),
    ],
}
"""The form and the limits that an option of each type has here. Any other type stands as it is."""


class Question(Body):
    def ask(self, rec: Recommender) -> pl.DataFrame:
        raise NotImplementedError

    def skipped(self, rec: Recommender) -> list[str]:
        """The unknown items that the answer passes over."""
        return []

    def given(self, *but: str) -> dict[str, Any]:
        """The fields that the client set, as the library's keywords."""
        return {
            name: value for name in self.model_fields_set.difference(but) if (value := getattr(self, name)) is not None
        }


def taking[Q: Question](group: type, but: tuple[str, ...] = ()) -> Callable[[type[Q]], type[Q]]:
    """Give a question a field for each option of a group in `featrec.options`."""
    fields: dict[str, Any] = {
        name: (_AS_JSON.get(kind, kind) | None, Field(None, description=option.help, ge=option.low, le=option.high))
        for name, (kind, option) in options.declared(group).items()
        if name not in but
    }
    return lambda own: create_model(own.__name__, __base__=own, __doc__=own.__doc__, __module__=__name__, **fields)


class Personal(Question):
    user: Id | None = None
    """Leave it out for a visitor."""

    @property
    def chosen(self) -> str:
        """The field that lists what they have just chosen."""
        return "cart" if getattr(self, "cart", None) else "history"

    def skipped(self, rec: Recommender) -> list[str]:
        with concerning(self.chosen):
            return rec.unknown_items(list(getattr(self, self.chosen) or ()))

    def known(self, rec: Recommender, *but: str) -> dict[str, Any]:
        """As `given`, without the skipped items: the reply reports them, so the log need not."""
        given = self.given(*but)
        if skipped := set(self.skipped(rec)):
            items = given[self.chosen]
            kept = [item for item in items if id_text(item) not in skipped]
            given[self.chosen] = {item: items[item] for item in kept} if isinstance(items, dict) else kept
        return given


@taking(options.Options)
class Recommend(Personal):
    """The best items for a user, several users or a visitor."""

    model_config = example(user="42", k=10)
    users: Annotated[list[Id], Field(min_length=1, max_length=MAX_USERS)] | None = None
    """Several users, in place of one."""
    k: Top = 10

    @model_validator(mode="after")
    def _one_batch(self) -> Self:
        if self.users and self.user:
            raise ValueError("give user or users, not both")
        if self.users and len(self.users) * (self.given().get("offset", 0) + self.k) > 10 * MAX_ROWS:
            raise ValueError(
                f"users times (offset + k) must be at most {10 * MAX_ROWS:,}; ask for fewer users at a time"
            )
        return self

    def ask(self, rec: Recommender) -> pl.DataFrame:
        return rec.recommend(self.users or self.user, **self.known(rec, "user", "users"))


@taking(options.Options, but=("candidates", "offset"))
class Rerank(Personal):
    """Put a given list in one person's order."""

    model_config = example(user="42", items=["1", "2", "3"])
    items: Some[Id]

    def ask(self, rec: Recommender) -> pl.DataFrame:
        return rec.rerank(self.user, **self.known(rec, "user"))


@taking(options.Together)
class Together(Personal):
    """What else goes in a cart."""

    model_config = example(items=["1", "2"], k=10)
    items: Many[Id]
    k: Top = 10

    @property
    def chosen(self) -> str:
        return "items"

    def ask(self, rec: Recommender) -> pl.DataFrame:
        return rec.together(**self.known(rec))


class Predict(Question):
    """Scores for given pairs: ratings, if the model was fitted on ratings."""

    model_config = example(pairs=[{"user": "42", "item": "7"}])
    pairs: Some[Pair]

    def ask(self, rec: Recommender) -> pl.DataFrame:
        return rec.predict(pl.DataFrame([pair.model_dump() for pair in self.pairs]))


@taking(options.Explaining)
class Explain(Personal):
    """The contributions that add up to one score, with their evidence."""

    model_config = example(user="42", item="7")
    item: Id
    score: Literal["ranking", "rating"] = "ranking"
    """Split the score of /recommend (ranking) or that of /predict (rating)."""

    def ask(self, rec: Recommender) -> pl.DataFrame:
        return rec.explain(self.user, **self.known(rec, "user"))


@taking(options.Wording)
class Profile(Question):
    """What a user likes and dislikes, with evidence."""

    model_config = example(user="42")
    user: Id
    k: Top = 10

    def ask(self, rec: Recommender) -> pl.DataFrame:
        return rec.profile(**self.given())


class AboutAnItem(Question):
    model_config = example(item="7")
    item: Id | None = None
    features: Many[Name] | None = None
    """In place of an item: the features of one that does not exist yet."""
    k: Top = 10


class UserEvents(Question):
    """What a user did, oldest first."""

    model_config = example(user="42", k=20)
    user: Id
    k: Annotated[int, Field(ge=1, le=MAX_ROWS)] = 100
    """How many of the latest to list."""

    def ask(self, rec: Recommender) -> pl.DataFrame:
        return rec.events(self.user, self.k)


@taking(options.Reasons)
class Audience(AboutAnItem):
    """The users who would most want an item."""

    def ask(self, rec: Recommender) -> pl.DataFrame:
        return rec.audience(**self.given())


@taking(options.Listing)
class Similar(AboutAnItem):
    """The items most like an item."""

    def ask(self, rec: Recommender) -> pl.DataFrame:
        return rec.similar(**self.given())


class Representative(Question):
    """The most representative features."""

    model_config = example(k=20)
    k: Top = 100
    text: Annotated[str, Field(max_length=1000)] = ""
    """Only features whose name holds this."""
    least: bool = False
    """Start from the least representative."""

    def ask(self, rec: Recommender) -> pl.DataFrame:
        return rec.features(self.k, text=self.text, least=self.least)


class ItemFeatures(Question):
    """An item's features and their weights."""

    model_config = example(item="7")
    item: Id

    def ask(self, rec: Recommender) -> pl.DataFrame:
        return rec.item_features(self.item)


class Hidden(Question):
    """The hidden items."""

    model_config = example()

    def ask(self, rec: Recommender) -> pl.DataFrame:
        return pl.DataFrame({"item": sorted(rec.hidden)}, {"item": pl.String})


class Search(Question):
    model_config = example(text="a")
    text: Annotated[str, Field(max_length=1000)] = ""
    k: Top = 10


class SearchUsers(Search):
    """Users whose id holds a text."""

    def ask(self, rec: Recommender) -> pl.DataFrame:
        return rec.search_users(self.text, self.k)


class SearchItems(Search):
    """Items whose id or title holds a text."""

    def ask(self, rec: Recommender) -> pl.DataFrame:
        return rec.search_items(self.text, self.k)


class SearchFeatures(Search):
    """Features whose name holds a text."""

    def ask(self, rec: Recommender) -> pl.DataFrame:
        return rec.search_features(self.text, self.k)


QUESTIONS: dict[str, type[Question]] = {
    "recommend": Recommend,
    "rerank": Rerank,
    "predict": Predict,
    "explain": Explain,
    "profile": Profile,
    "user_events": UserEvents,
    "similar": Similar,
    "together": Together,
    "audience": Audience,
    "features": Representative,
    "item_features": ItemFeatures,
    "hidden": Hidden,
    "search_users": SearchUsers,
    "search_items": SearchItems,
    "search_features": SearchFeatures,
}
