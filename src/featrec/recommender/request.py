"""The options of a request (see `featrec.options`), checked and turned into rows."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from featrec.core.clock import ABSURD, parse_time
from featrec.core.sparse import Floats, Ints, floats, ints
from featrec.data.encoders.numbers import bin_of
from featrec.data.entities.vocabulary import feature_key
from featrec.data.io.names import plain
from featrec.errors import InputError, concerning
from featrec.models.trends import Moment
from featrec.options import Context, Filters, Listing, Options, Reasons, Wording, check, declared, whole_number
from featrec.recommender.arguments import as_ids, as_list
from featrec.recommender.explain.naming import Naming
from featrec.recommender.lookup import find_known_items, find_listed_items, find_or_skip
from featrec.recommender.query.control.arrange import Arrangement
from featrec.recommender.query.control.fields import find_field, mask_of
from featrec.recommender.query.control.steering import Steering
from featrec.recommender.query.control.where import meeting
from featrec.recommender.query.descriptions import Description
from featrec.recommender.query.users import Visit
from featrec.recommender.state.state import State

_MOST_CONDITIONS = 100
_MINUS_INFINITY = np.float32(-np.inf).view(np.uint32)
"""Its bits. A product with them has no branch, and so takes a fraction of the time of `np.where`."""


class Request(NamedTuple):
    k: int
    moment: Moment
    offset: int = 0
    allowed: Floats | None = None
    """0 for each item that may be listed and -inf for the rest, or None if all may."""
    visit: Visit | None = None
    steering: Steering | None = None
    arrangement: Arrangement | None = None
    include_seen: bool = False
    reasons: Naming | None = None
    """None if no reasons are wanted."""

    @classmethod
    def read(cls, state: State, k: int, options: Any, group: type = Options) -> Request:
        k = whole_number("k", k, 1)
        if not options:
            return cls(k, state.moment(None), allowed=state.visible)
        check(options, group)
        visit, steering = read_context(state, options)
        return cls(
            k,
            read_moment(state, options),
            int(options.get("offset", 0)),
            read_filters(state, options),
            visit,
            steering,
            _read_arrangement(state, options),
            bool(options.get("include_seen")),
            read_reasons(state, options),
        )

    def first_rank(self, state: State) -> int:
        return min(self.offset, len(state.items)) + 1


def read_context(state: State, context: Context) -> tuple[Visit | None, Steering | None]:
    if declared(Context).keys().isdisjoint(context):
        return None, None
    boost, mute = (find_features(state, context.get(name), name) for name in ("boost", "mute"))
    likes = read_descriptions(state, context.get("likes"), "likes")
    attributes = _read_attributes(state, context.get("attributes"))
    history: Any = context.get("history")
    with concerning("history"):
        rated = isinstance(history, Mapping)
        items = find_or_skip(state, list(history) if rated else as_list(history), "history")
        ratings = _read_ratings(state, [*history.values()]) if rated else floats([state.top_rating] * len(items))
    if (items < 0).any():
        items, ratings = items[items >= 0], ratings[items >= 0]
    visit = Visit(items, ratings, likes, attributes) if len(items) or likes or len(attributes) else None
    return visit, Steering(boost, likes, mute) if boost or likes or mute else None


def read_moment(state: State, context: Context) -> Moment:
    if (at := context.get("at")) is None:
        return state.moment(None)
    if state.schema.newest is None:
        raise InputError("at needs a model that was fitted on events with times; leave it out", "at")
    try:
        return state.moment(min(parse_time(at), state.schema.now + ABSURD // 2))
    except ValueError, OverflowError, OSError:
        raise InputError(f"at must be a time such as 2025-03-01T09:30, or epoch seconds, not {at!r}", "at") from None


def read_descriptions(state: State, names: Any, option: str) -> list[Description]:
    """Features by name. To a model that embeds, what is no feature and has no = in it is free text."""
    texts = []
    if names is not None and state.schema.options.embed is not None:
        with concerning(option):
            names = [str(name) for name in as_list(names)]
            texts = [
                name for name in names if "=" not in name and name.strip() and not len(state.vocabulary.matches(name))
            ]
        names = [name for name in names if name not in texts]
    named = [Description(np.sort(features), {}) for features in find_features(state, names, option)]
    return named + [Description.of_text(state, text) for text in sorted(set(texts))]


def is_free_text(state: State, item: Any) -> bool:
    """Whether the model embeds, and this is several words that name no item."""
    if state.schema.options.embed is None or not isinstance(item, str) or len(item.split()) < 2:
        return False
    with concerning("item"):
        return bool(find_known_items(state, as_ids(item))[0] < 0)


def _read_attributes(state: State, names: Any) -> Ints:
    """A value that the fit never saw says nothing, and is passed over. An unknown field is a mistake."""
    if names is None:
        return ints([])
    vocabulary, found = state.user_table.vocabulary, []
    with concerning("attributes"):
        texts = [f"{field}={value}" for field, value in names.items()] if isinstance(names, Mapping) else as_list(names)
        if texts and not state.n_fitted_attributes:
            raise InputError("this model was fitted without user_features, so it takes no attributes")
        for text in map(str, texts):
            field, _, value = text.partition("=")
            if (
                (rule := state.schema.user_rules.get(plain(field)))
                and rule.labels
                and not len(vocabulary.matches(text))
            ):
                text = f"{rule.field}={bin_of(rule, value) or value}"
            is_known_field = value and (rule or vocabulary.fields_called(field))
            found += list((vocabulary.matches if is_known_field else vocabulary.find)(text, "attribute"))
    return ints(sorted({row for row in found if row < state.n_fitted_attributes}))


def _read_ratings(state: State, values: list[Any]) -> Floats:
    if state.scale is None:
        raise InputError("this model was fitted without ratings; give history as a list of items")
    low, high = state.scale
    for value in values:
        if not isinstance(value, Real) or not low <= np.float32(float(value)) <= high:
            raise InputError(f"a rating in history must be a number from {low:g} to {high:g}, not {value!r}")
    return floats(values)


def read_filters(state: State, filters: Filters) -> Floats | None:
    any_of, all_of, none_of = (find_features(state, filters.get(key), key) for key in ("any_of", "all_of", "none_of"))
    candidates, exclude, where = filters.get("candidates"), filters.get("exclude"), filters.get("where")
    if candidates is None and exclude is None and where is None and not (any_of or all_of or none_of):
        return state.visible

    n_items = len(state.items)
    allowed = ~mask_of(state.hidden_rows, n_items)
    for features in [*all_of, np.concatenate(any_of)] if any_of else all_of:
        allowed &= mask_of(state.features.rows_with(features), n_items)
    if candidates is not None:
        with concerning("candidates"):
            allowed &= mask_of(_read_candidates(state, candidates), n_items)
    with concerning("where"):
        for condition in _read_conditions(where):
            allowed &= meeting(state, condition)
    if none_of:
        allowed[state.features.rows_with(np.concatenate(none_of))] = False
    if exclude is not None:
        with concerning("exclude"):
            rows = find_listed_items(state, exclude)[1]
        allowed[rows[rows >= 0]] = False
    return (~allowed * _MINUS_INFINITY).view(np.float32)


def _read_conditions(where: Any) -> list[Any]:
    if len(conditions := as_list(where)) > _MOST_CONDITIONS:
        raise InputError(f"where takes at most {_MOST_CONDITIONS} conditions; join a field's values, as in brand=A|B")
    return conditions


def _read_candidates(state: State, candidates: Any) -> Ints:
    names, rows = find_listed_items(state, candidates)
    if len(rows) and rows.max() < 0:
        raise InputError(f"no candidate, such as {names[0]!r}, is in the model; add them with update(features=...)")
    return rows[rows >= 0]


def read_reasons(state: State, options: Reasons) -> Naming | None:
    naming = read_wording(state, options)  # A misspelled name is an error even where no reasons are wanted.
    return naming if options.get("reasons") else None


def read_wording(state: State, wording: Wording) -> Naming:
    naming = Naming(min_taggers=int(wording.get("min_taggers", Naming().min_taggers)))
    if wording.get("never_name") is None:
        return naming
    fields = [feature_key(field) for field in state.vocabulary.field_names]
    with concerning("never_name"):
        names = {str(name): feature_key(str(name)) for name in as_list(wording["never_name"])}
    whole = np.isin(state.vocabulary.fields, [fields.index(key) for key in names.values() if key in fields])
    single = find_features(state, [name for name, key in names.items() if key not in fields], "never_name")
    return naming._replace(barred=ints(np.concatenate([np.flatnonzero(whole), *single])))


def find_features(state: State, names: Any, option: str) -> list[Ints]:
    """For each distinct name, the features that it stands for."""
    if names is None:
        return []
    with concerning(option):
        return [ints(rows) for rows in sorted({tuple(state.vocabulary.find(name).tolist()) for name in as_list(names)})]


def _read_arrangement(state: State, options: Listing) -> Arrangement | None:
    caps, diversity = options.get("per_group"), float(options.get("diversity", 0))
    with concerning("per_group"):
        if not (caps is None or isinstance(caps, Mapping) or (isinstance(caps, tuple | list) and len(caps) == 2)):
            raise InputError(f"per_group takes fields and their numbers, as in {{'author': 2}}, not {caps!r}")
        pairs = caps.items() if isinstance(caps, Mapping) else [caps] if caps else []
        limits = [(find_field(state, name), whole_number("the number in per_group", n, 1)) for name, n in pairs]
    return Arrangement(limits, diversity) if limits or diversity else None
