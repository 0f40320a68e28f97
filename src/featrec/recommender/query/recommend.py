"""Lists as tables: for one user, for many, and for a given set of items."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from featrec.core.progress import Progress
from featrec.core.sparse import Csr, Floats, Indices, Ints, Mask, floats, ints, offsets
from featrec.core.threads import Workers, spans
from featrec.data.ids import id_text, id_texts
from featrec.errors import InputError, concerning
from featrec.options import Options
from featrec.recommender.explain.reasons import write_reasons
from featrec.recommender.lookup import find_listed_items
from featrec.recommender.query.control.select import top_items
from featrec.recommender.query.tables import item_table, repeated, table
from featrec.recommender.query.users import Cohort, cohorts, one_user
from featrec.recommender.request import Request
from featrec.recommender.state.state import State

_TASK_USERS = 512
_TASK_ROWS = 1 << 16
_BATCH_TASKS = 64
_SOURCES = pl.Series("source", ["personal", "popular"])


@dataclass(frozen=True)
class Listed:
    """Lists laid end to end: one entry for each row of their table."""

    places: Indices
    """Whose list it is, among the users asked for."""
    items: Ints
    ranks: Indices
    scores: Floats
    popular: Mask
    reasons: list[str]

    @classmethod
    def merge(cls, parts: list[Listed]) -> Listed:
        if len(parts) == 1:
            return parts[0]
        columns = zip(*((p.places, p.items, p.ranks, p.scores, p.popular) for p in parts), strict=True)
        places, *others = (np.concatenate(column) for column in columns)
        order = np.argsort(places, kind="stable")
        reasons = [reason for part in parts for reason in part.reasons]
        items, ranks, scores, popular = (column[order] for column in others)
        return cls(
            places[order], items, ranks, scores, popular, [reasons[at] for at in order.tolist()] if reasons else []
        )

    def table(self, state: State, users: pl.Series, with_reasons: bool) -> pl.DataFrame:
        columns = [pl.Series("rank", self.ranks), pl.Series("score", self.scores)]
        columns.append(repeated(_SOURCES, self.popular.view(np.uint8)))
        reasons = [pl.Series("reason", self.reasons, pl.String)] if with_reasons else []
        return item_table(state, self.items, [repeated(users, self.places)], columns, reasons)


def for_one(state: State, user: Any, request: Request) -> pl.DataFrame:
    """The same table as `for_many` gives, by the steps that cost least for one user."""
    row = state.find_user(user)
    cohort = one_user(state, state.ranking, row, request.visit, request.moment)
    top, top_scores, lifts = top_items(state, cohort, request)
    items, scores = top[0], top_scores[0]
    if len(items) and items[-1] < 0:
        items, scores = items[items >= 0], scores[items >= 0]
    length = len(items)
    columns = [
        state.users.repeat(row, length) if row >= 0 else _named(state, user).new_from_index(0, length),
        state.items.take(items),
        _ranks(request.first_rank(state), length),
        pl.Series("score", scores.tolist(), pl.Float32),
        _SOURCES.new_from_index(int(state.is_impersonal or cohort.popular), length),
    ]
    if state.titles is not None:
        columns.append(state.titles.take(items).alias("title"))
    if request.reasons:
        cells = Csr(offsets([length]), items, scores, len(state.items))
        columns.append(pl.Series("reason", write_reasons(state, cohort, cells, request.reasons, lifts), pl.String))
    return table(columns)


@lru_cache(64)
def _ranks(first: int, length: int) -> pl.Series:
    return pl.Series("rank", np.arange(first, first + length))


def for_many(
    state: State, users: pl.Series | None, request: Request, threads: int | None, progress: Progress
) -> Iterator[pl.DataFrame]:
    """`users` holds ids in text form, and None means everyone."""
    if request.visit is not None:
        if users is None or len(users) != 1:
            raise InputError("history and likes describe one person; give one user, or none for a visitor", "users")
        return iter([for_one(state, users[0], request)])
    rows = np.flatnonzero(state.users.present) if users is None else state.users.find(users)
    names = state.users.take(rows) if users is None else state.users.typed(users)
    return (
        listed.table(state, names, bool(request.reasons))
        for listed in _batches(state, rows, request, threads, progress)
    )


def rerank(state: State, user: Any, items: Any, options: Options) -> pl.DataFrame:
    if refused := sorted(options.keys() & {"candidates", "offset"}):
        raise InputError(f"rerank orders the whole list that it is given, and takes no {refused[0]}", refused[0])
    with concerning("items"):
        texts, rows = find_listed_items(state, items)
    known = state.items.texts.take(rows[rows >= 0])
    ranked = for_one(
        state, user, Request.read(state, len(rows) or 1, {"include_seen": True, **options, "candidates": known})
    )
    strangers = [text for text in dict.fromkeys(texts[np.flatnonzero(rows < 0)]) if text not in state.hidden]
    if not strangers:
        return ranked
    columns = {name: ranked[name].to_list() + [None] * len(strangers) for name in ranked.columns}
    height = len(ranked) + len(strangers)
    columns["rank"] = list(range(1, height + 1))
    columns["source"][len(ranked) :] = ["unknown"] * len(strangers)
    ids = [_named(state, user).new_from_index(0, height), state.items.typed(id_texts([*ranked["item"], *strangers]))]
    return table([*ids, *(pl.Series(n, columns[n], ranked.schema[n]) for n in ranked.columns[2:])])


def _named(state: State, user: Any) -> pl.Series:
    return state.users.typed(pl.Series("", [None if user is None else id_text(user)], pl.String))


def _batches(
    state: State, rows: Indices, request: Request, threads: int | None, progress: Progress
) -> Iterator[Listed]:
    """The lists of many users, in order, a few hundred thousand rows at a time."""

    def task(span: tuple[int, int]) -> Listed:
        found = cohorts(state, state.ranking, rows[slice(*span)], request.moment)
        return Listed.merge([_list_cohort(state, cohort, request, span[0]) for cohort in found])

    if not len(rows):
        yield Listed(ints([]), ints([]), np.empty(0, np.int64), floats([]), np.empty(0, bool), [])
    depth = min(request.offset + request.k, len(state.items))
    tasks = spans(len(rows), max(min(_TASK_USERS, _TASK_ROWS // depth), 1))
    for start, stop in spans(len(tasks), _BATCH_TASKS if depth <= 32 else _BATCH_TASKS // 4):
        if stop - start == 1:
            parts = [task(tasks[start])]
        else:
            # A pool for each batch, so that a caller who stops half-way leaves no threads and no limit on BLAS.
            with Workers.start(threads) as workers:
                parts = workers.map(task, tasks[start:stop])
        progress("Recommending", tasks[stop - 1][1], len(rows))
        yield Listed.merge(parts)


def _list_cohort(state: State, cohort: Cohort, request: Request, first_place: int) -> Listed:
    if len(cohort.places) > 1 and (request.steering or request.arrangement):
        members = map(cohort.member, range(len(cohort.places)))
        return Listed.merge([_list_cohort(state, member, request, first_place) for member in members])

    items, scores, lifts = top_items(state, cohort, request)
    filled = items >= 0
    owners, ranks = filled.nonzero()
    items, scores = items[filled], scores[filled]
    cells = Csr(offsets(filled.sum(axis=1)), items, scores, len(state.items))
    return Listed(
        cohort.places[owners] + first_place,
        items,
        ranks + request.first_rank(state),
        scores,
        np.full(len(items), state.is_impersonal or cohort.popular),
        write_reasons(state, cohort, cells, request.reasons, lifts) if request.reasons else [],
    )
