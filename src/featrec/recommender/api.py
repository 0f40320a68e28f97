"""The fitted recommender. Each method checks its arguments and hands the work to a module of its own."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal, Unpack

import numpy as np
import polars as pl

from featrec.core.progress import Progress, silent
from featrec.core.sparse import ints
from featrec.data import Resolved
from featrec.data.changes import resolve
from featrec.data.ids import id_text
from featrec.data.schema import Schema
from featrec.errors import InputError, concerning
from featrec.models.base import Model
from featrec.options import (
    Context,
    Explaining,
    Listing,
    Names,
    Options,
    Reasons,
    Together,
    Wording,
    check,
    declared,
    read_threads,
    whole_number,
)
from featrec.recommender.arguments import as_ids, as_list, is_one
from featrec.recommender.explain import contributions, profile
from featrec.recommender.explain.cart import explain_cart
from featrec.recommender.lookup import find_item, find_items, find_known_items, match_items, unmatched
from featrec.recommender.query import audience, predict, recommend, search, similar, together
from featrec.recommender.query.cart import Cart
from featrec.recommender.query.descriptions import Description
from featrec.recommender.query.events import user_events
from featrec.recommender.query.similar import Subject
from featrec.recommender.query.tables import stacked
from featrec.recommender.query.users import one_user
from featrec.recommender.request import (
    Request,
    is_free_text,
    read_context,
    read_descriptions,
    read_moment,
    read_reasons,
    read_wording,
)
from featrec.recommender.state import storage
from featrec.recommender.state.state import State
from featrec.recommender.update import apply, login


class Recommender:
    """Made by `featrec.fit` or `featrec.load`. It never changes, so threads can share it; every table is Polars'.

    Wherever an item is named, its title does as well as its id. A feature is "genres=Comedy", or just "comedy".
    """

    __slots__ = ("__weakref__", "_state")

    def __init__(self, state: State) -> None:
        self._state = state

    def __repr__(self) -> str:
        state = self._state
        sizes = f"{state.users.present.sum():,} users, {len(state.items):,} items, {len(state.vocabulary):,} features"
        return f"<Recommender {state.model.name}: {sizes}>"

    def recommend(
        self, users: Names = None, k: int = 10, *, threads: int | None = None, **options: Unpack[Options]
    ) -> pl.DataFrame:
        """The best k unseen items for one user, several, or (with None) a visitor.

        Columns: user, item, rank, score, source[, title][, reason]. The source is "popular" for someone of whose
        taste nothing is known, and otherwise "personal".
        """
        if not is_one(users):
            return stacked(list(self.recommend_batches(users, k, threads=threads, **options)))
        return recommend.for_one(self._state, users, Request.read(self._state, k, options))

    def recommend_all(
        self, k: int = 10, *, threads: int | None = None, progress: Progress = silent, **options: Unpack[Options]
    ) -> pl.DataFrame:
        """`recommend` for every user."""
        return stacked(list(self.recommend_batches(None, k, threads=threads, progress=progress, **options)))

    def recommend_batches(
        self,
        users: Names = None,
        k: int = 10,
        *,
        threads: int | None = None,
        progress: Progress = silent,
        **options: Unpack[Options],
    ) -> Iterator[pl.DataFrame]:
        """`recommend` for these users, or all, in tables of bounded size. There is always at least one."""
        request = Request.read(self._state, k, options)
        return recommend.for_many(
            self._state, None if users is None else as_ids(users), request, read_threads(threads), progress
        )

    def rerank(self, user: Any, items: Any, **options: Unpack[Options]) -> pl.DataFrame:
        """These items, seen or not, in the user's order. Unknown ones come last, with no score and source "unknown"."""
        return recommend.rerank(self._state, user, items, options)

    def predict(self, pairs: Any, *, threads: int | None = None) -> pl.DataFrame:
        """Score a file or table of user and item, or a list of such pairs, in the order given.

        The score is the rating on the data's scale if the model estimates ratings, and else that of `recommend`.
        """
        return predict.predict(self._state, pairs, read_threads(threads))

    def explain(
        self, user: Any, item: Any, *, score: Literal["ranking", "rating"] = "ranking", **context: Unpack[Explaining]
    ) -> pl.DataFrame:
        """Contributions that add up to the score of `recommend`, or with score="rating" to that of `predict`.

        Columns: feature, contribution, kind, evidence. The user is None for a visitor. With `cart`, they add up to the
        score of `together`.
        """
        state = self._state
        if score not in ("ranking", "rating"):
            raise InputError(f"score must be 'ranking' or 'rating', not {score!r}", "score")
        check(context, Explaining)
        if context.get("cart") is not None:
            if others := sorted(context.keys() & declared(Context).keys()) or ["score"] * (score == "rating"):
                raise InputError(f"together takes no {others[0]}, so it cannot go with cart", others[0])
            cart = Cart.read(state, context["cart"], user, "cart")
            return explain_cart(cart, self._visible(item), read_wording(state, context))
        row, (visit, steering) = self._visible(item), read_context(state, context)
        as_rating = score == "rating" and state.model.rating is not None
        scorer = state.rating if as_rating else state.ranking
        asker = one_user(state, scorer, state.find_user(user), visit, read_moment(state, context), not as_rating)
        lifts = steering.lifts(state, asker) if steering and not as_rating else []
        return contributions.explain(state, scorer, asker, row, lifts, read_wording(state, context), clip=as_rating)

    def profile(self, user: Any, k: int = 10, **wording: Unpack[Wording]) -> pl.DataFrame:
        """Up to k likes and, with ratings, k dislikes. Columns: feature, taste, evidence."""
        state = self._state
        if (row := state.find_user(user)) < 0:
            raise InputError(f"there is no user {id_text(user)!r}; add their events with update(events=...)", "user")
        check(wording, Wording)
        asker = one_user(state, state.rating, row, None, state.moment(None), False)
        return profile.profile(state, asker, whole_number("k", k, 1), read_wording(state, wording))

    def events(self, users: Names = None, k: int | None = None, *, include_hidden: bool = False) -> pl.DataFrame:
        """What these users, or all, did: oldest first, and the last k of each. Unknown ids are passed over.

        Columns: user, item[, timestamp or position][, rating][, title]. The rating is the pair's latest. Data with
        neither times nor positions has one row for each pair.
        """
        known = self._state.users
        rows = np.flatnonzero(known.present) if users is None else known.find(as_ids(users))
        k = None if k is None else whole_number("k", k, 1)
        return user_events(self._state, rows[rows >= 0], k, include_hidden)

    def similar(
        self, item: Any = None, k: int = 10, *, features: Names = None, **options: Unpack[Listing]
    ) -> pl.DataFrame:
        """Up to k items like this one, which may be hidden, or like one with these features.

        Columns: item, rank, score[, title].
        """
        request = Request.read(self._state, k, options, Listing)
        return similar.similar(self._state, self._subject(item, features, may_be_hidden=True), request)

    def together(self, items: Names, k: int = 10, *, user: Any = None, **options: Unpack[Together]) -> pl.DataFrame:
        """Up to k more items for a cart that holds these. Unknown ones are skipped, with a warning.

        Columns: item, rank, score[, title][, reason].
        """
        request = Request.read(self._state, k, options, Together)
        return together.together(Cart.read(self._state, items, user, "items"), request)

    def audience(
        self,
        item: Any = None,
        k: int = 10,
        *,
        features: Names = None,
        threads: int | None = None,
        **options: Unpack[Reasons],
    ) -> pl.DataFrame:
        """Who lacks this item, or one with these features, and would want it most.

        Columns: user, rank, score[, reason].
        """
        check(options, Reasons)
        subject, naming = self._subject(item, features), read_reasons(self._state, options)
        return audience.audience(self._state, subject, whole_number("k", k, 1), naming, read_threads(threads))

    def features(self, k: int | None = None, *, text: str = "", least: bool = False) -> pl.DataFrame:
        """The most representative features first, or the `least`, of those whose name holds the text.

        Columns: feature, importance, items.
        """
        return search.important_features(self._state, None if k is None else whole_number("k", k, 1), str(text), least)

    def item_features(self, item: Any) -> pl.DataFrame:
        """Columns: feature, weight. A tag weighs as many as the users who gave it."""
        return search.item_features(self._state, self._visible(item))

    def spell_out(self, features: Names) -> list[str]:
        """The features that `update` gives an item for these names, such as genres=Comedy for comedy."""
        return [full for name in as_list(features) for full in self._state.vocabulary.spell_out(str(name))]

    def search_users(self, text: str = "", k: int = 10) -> pl.DataFrame:
        """Users whose id holds the text, the most active first. Columns: user, items."""
        return search.search_users(self._state, str(text), whole_number("k", k, 1))

    def search_items(self, text: str = "", k: int = 10) -> pl.DataFrame:
        """Items whose id or title holds the text, the most popular first. Columns: item[, title]."""
        return search.search_items(self._state, str(text), whole_number("k", k, 1))

    def search_features(self, text: str = "", k: int = 10) -> pl.DataFrame:
        """Features whose name holds the text, the most common first. Columns: feature, items."""
        return search.search_features(self._state, str(text), whole_number("k", k, 1))

    def update(
        self,
        events: Any = None,
        features: Any = None,
        tags: Any = None,
        retract: Any = None,
        *,
        user_features: Any = None,
    ) -> Recommender:
        """A recommender that also knows these, with the same fitted weights. Its `report` says what changed.

        Wide `features` change only the columns that they give, and long ones replace all that their items had.
        So do `user_features`. `retract` holds pairs of user and item to forget, and applies first.
        """
        return Recommender(apply.update(self._state, events, features, tags, retract, user_features))

    def resolve(self, features: Any = None, *, user_features: Any = None) -> Resolved:
        """What one of these means to `update`, as plain JSON. `update` takes that as it stands, also after a refit."""
        state = self._state
        if (features is None) == (user_features is None):
            raise InputError("resolve takes either features or user_features")
        if features is None:
            return Resolved(resolve(user_features, state.schema, state.user_table))
        return Resolved(resolve(features, state.schema, state.item_table))

    def descriptions(self, items: Names = None, *, users: Names = None) -> Resolved:
        """All that is known of these items or users, or of all items, hidden or not, in the form of `resolve`."""
        state = self._state
        table, names = (state.item_table, items) if users is None else (state.user_table, users)
        if users is not None or isinstance(items, Resolved):  # Exact ids, of which unknown ones are passed over.
            found = table.ids.find(as_ids(names))
            return Resolved(table.descriptions(found[found >= 0]))
        rows = ints(np.arange(len(state.items))) if items is None else find_items(state, as_list(items))
        return Resolved(table.descriptions(rows))

    def item_ids(self, items: Names) -> list[str]:
        """The id, as text, of each id or title. One that is neither stays as it is."""
        names = as_ids(items)
        ids = self._state.items.texts.take(find_known_items(self._state, names))
        return [found or name for found, name in zip(ids, names, strict=True)]

    def unknown_items(self, items: Names) -> list[str]:
        """Those that are neither an id nor a title of the model's, and that a `history` or a cart would skip."""
        names = as_list(items)
        return unmatched(names, match_items(self._state, names))

    def hide(self, items: Names) -> Recommender:
        """A recommender that never mentions these items. An id that has not arrived yet is hidden when it does."""
        return Recommender(apply.hide(self._state, as_ids(items), hidden=True, exact=isinstance(items, Resolved)))

    def unhide(self, items: Names) -> Recommender:
        return Recommender(apply.hide(self._state, as_ids(items), hidden=False, exact=isinstance(items, Resolved)))

    def erase(self, users: Names) -> Recommender:
        """A recommender without these users' ids, events, tags and vectors. Unknown ids are passed over."""
        return Recommender(apply.erase(self._state, as_ids(users)))

    def merge(self, visitor: Any, into: Any = None) -> Recommender:
        """A recommender in which the visitor's events, tags and attributes are the user's, and their id is gone.

        The user may be new, and keeps the attributes that they have. An unknown visitor changes nothing. For many
        at once, give a dict of each visitor and their user.
        """
        pairs = visitor.items() if isinstance(visitor, Mapping) and into is None else [(visitor, into)]
        for name, value in (each for pair in pairs for each in zip(("visitor", "into"), pair, strict=True)):
            if value is None or not is_one(value) or not id_text(value):
                raise InputError(f"{name} must be one id, not {value!r}", name)
        return Recommender(login.merge(self._state, {id_text(name): id_text(user) for name, user in pairs}))

    def with_meta(self, meta: dict[str, Any] | None = None, /, **more: Any) -> Recommender:
        """A recommender with these entries added to `meta`."""
        try:
            merged = json.loads(json.dumps(self._state.meta | (meta or {}) | more))
        except (TypeError, ValueError) as error:
            raise InputError(f"meta must be plain JSON: {error}") from None
        return Recommender(replace(self._state, meta=merged))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one complete file, in one step: if the save is interrupted, an old file stays whole."""
        storage.write(storage.compact(self._state), path)

    @property
    def users(self) -> pl.Series:
        return self._state.users.take(np.flatnonzero(self._state.users.present))

    @property
    def people(self) -> list[str]:
        """Every id that `erase` would find, as text: the users, and those who only gave tags."""
        groups = self._state.users, self._state.loose_tags.givers
        return [name for ids in groups for name in ids.texts.take(np.flatnonzero(ids.present)).to_list()]

    @property
    def items(self) -> pl.Series:
        """All but the hidden ones."""
        return self._state.items.take(np.delete(np.arange(len(self._state.items)), self._state.hidden_rows))

    @property
    def hidden(self) -> frozenset[str]:
        """The hidden ids, as text."""
        return self._state.hidden

    @property
    def fields(self) -> tuple[str, ...]:
        """The groups of features, such as "genres", and the columns for filters: what `where` and `per_group` name."""
        vocabulary, columns = self._state.vocabulary, self._state.item_table.values
        return *vocabulary.field_names, *(name for name in columns if not vocabulary.fields_called(name))

    @property
    def scale(self) -> tuple[float, float] | None:
        """The lowest and the highest rating at the fit, or None for implicit feedback."""
        return self._state.scale

    @property
    def settings(self) -> dict[str, Any]:
        """As given or chosen. Passing them to `fit` gives this model again."""
        return dict(self._state.model.settings)

    @property
    def report(self) -> tuple[str, ...]:
        """What the fit, or the last change since, did."""
        return self._state.report

    @property
    def meta(self) -> dict[str, Any]:
        """Free JSON that is saved with the model."""
        return dict(self._state.meta)

    @property
    def model(self) -> Model:
        """The arrays as they were fitted."""
        return self._state.model

    @property
    def schema(self) -> Schema:
        """How the data was read, and how an update will be."""
        return self._state.schema

    def _visible(self, item: Any, may_be_hidden: bool = False) -> int:
        with concerning("item"):
            if (row := find_item(self._state, item)) in self._state.hidden_rows and not may_be_hidden:
                raise InputError(f"item {id_text(item)!r} is hidden; unhide it first")
        return row

    def _subject(self, item: Any, features: Names, may_be_hidden: bool = False) -> Subject:
        if features is None and is_free_text(self._state, item):
            return Subject.described(self._state, [Description.of_text(self._state, item)])
        if item is None:
            return Subject.described(self._state, read_descriptions(self._state, features, "features"))
        if features is not None:
            raise InputError("name an item or describe one with features, not both", "features")
        return Subject.existing(self._state, self._visible(item, may_be_hidden))


def load(path: str | os.PathLike[str], *, verify: bool = False, mapped: bool = False) -> Recommender:
    """Read a model file. One over 256 MB is mapped into memory, and its arrays are checked only with `verify`.

    `mapped` maps a smaller one too, so that processes share its arrays.
    """
    return Recommender(storage.read(path, verify, mapped))
