"""Measure one fitted recommender on events that it has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from featrec.core.sparse import Csr, Ints
from featrec.core.threads import spans
from featrec.data.ids import Ids, id_texts
from featrec.errors import InputError
from featrec.options import whole_number
from featrec.recommender import Recommender
from featrec.scoring import metrics as ranking

ERRORS = ("rmse", "mae")
_BY_USER = {
    "ndcg": ranking.ndcg,
    "recall": ranking.recall,
    "precision": ranking.precision,
    "map": ranking.average_precision,
}
LIST_METRICS = (*_BY_USER, "coverage")
VARIETY = "variety"
STRANGERS = " (no history)"
"""Ends the name of a metric over the users whom the model does not know."""
MAX_K = 10_000
_PLACES_AT_ONCE = 1 << 20


class Figure(NamedTuple):
    value: float
    by_user: NDArray[np.float64]
    """What each user adds to it, which pairs two models when there is only one fold. Empty if it has no such parts."""


@dataclass(frozen=True)
class Scoring:
    """What to measure. A pair without a rating is always a hit, and implicit feedback is a rating of 1."""

    errors: tuple[str, ...]
    list_metrics: tuple[str, ...]
    k: int
    min_rating: float | None
    threads: int | None
    include_seen: bool = False
    strangers: bool = False
    """Whether users with no history are measured too, apart from the others."""
    right_after: bool = False
    """Whether each user is asked about just after their own last event, and not at the end of the data."""
    diversity: float = 0
    """As `recommend` takes it."""
    described: tuple[Ids, Csr] | None = None
    """All items, and their features at unit length. With these, the lists' variety is measured too."""

    @classmethod
    def of(
        cls,
        events: pl.DataFrame,
        metrics: Sequence[str] | None = None,
        k: int = 10,
        min_rating: float | None = None,
        threads: int | None = None,
        scale: tuple[float, float] | None = None,
    ) -> Scoring:
        """Check the arguments, and fill in the defaults that suit these events and their scale."""
        rated = "rating" in events.columns and len(ratings := _rated(events)["rating"].to_numpy()) > 0
        names = [metrics] if isinstance(metrics, str) else metrics or (*(ERRORS if rated else ()), *LIST_METRICS)
        if unknown := [name for name in names if name not in ERRORS + LIST_METRICS]:
            raise InputError(f"there is no metric {unknown[0]!r}; choose from {', '.join(ERRORS + LIST_METRICS)}")
        if (k := whole_number("k", k, 1)) > MAX_K:
            raise InputError(f"k must be at most {MAX_K:,}, not {k:,}")
        if min_rating is None:
            min_rating = _least_liked(ratings, *(scale or (ratings.min(), ratings.max()))) if rated else None
        elif not rated:
            raise InputError("a minimum rating needs a rating column in the events")
        elif not min_rating <= ratings.max():
            raise InputError(f"no rating reaches the minimum of {min_rating:g}; the highest is {ratings.max():g}")
        errors, list_metrics = (tuple(name for name in group if name in names) for group in (ERRORS, LIST_METRICS))
        return cls(errors, list_metrics, k, min_rating, threads)

    def measure(self, rec: Recommender, test: pl.DataFrame, candidates: Any = None) -> dict[str, Figure]:
        """A metric is left out if the model or the events give nothing to measure."""
        figures: dict[str, Figure] = {}
        if self.errors and rec.model.rating is not None:
            figures |= self._errors(rec, _rated(test))
        if self.list_metrics:
            wanted, is_known = self.relevant(test), pl.col("user").is_in(id_texts(rec.users).implode())
            figures |= self._lists(rec, wanted.filter(is_known), candidates)
            if self.strangers:
                found = self._lists(rec, wanted.filter(~is_known), candidates)
                figures |= {name + STRANGERS: figure for name, figure in found.items() if len(figure.by_user)}
        return figures

    def relevant(self, test: pl.DataFrame) -> pl.DataFrame:
        test = test.filter("hit")
        if self.min_rating is None:
            return test
        return test.filter((pl.col("rating") >= self.min_rating).fill_null(True))

    def _errors(self, rec: Recommender, test: pl.DataFrame) -> dict[str, Figure]:
        if test.is_empty():
            return {}
        predicted = rec.predict(test.select("user", "item"), threads=self.threads)["score"]
        errors = (predicted.cast(pl.Float64) - test["rating"]).to_numpy()
        users = test["user"].rank("dense").to_numpy() - 1
        figures = {
            "rmse": Figure(float(np.sqrt(np.mean(errors**2))), np.bincount(users, errors**2).astype(float)),
            "mae": Figure(float(np.mean(np.abs(errors))), np.bincount(users, np.abs(errors)).astype(float)),
        }
        return {name: figures[name] for name in self.errors}

    def _lists(self, rec: Recommender, wanted: pl.DataFrame, candidates: Any) -> dict[str, Figure]:
        if wanted.is_empty():
            return {}
        catalogue = id_texts(rec.items)
        users = Ids(wanted["user"].unique(maintain_order=True))
        items = Ids(pl.concat([catalogue, wanted["item"]]).unique(maintain_order=True))
        cells = users.find(wanted["user"]), items.find(wanted["item"])
        relevant = Csr.from_entries(*cells, np.ones(len(wanted)), (len(users), len(items)))

        parts: dict[str, list[ranking.PerUser]] = {name: [] for name in self.list_metrics if name in _BY_USER}
        varieties = []
        shown = np.zeros(len(items), np.bool_)
        for start, stop in spans(len(users), _PLACES_AT_ONCE // self.k):
            lists = self._top(rec, Ids(users.text[start:stop]), items, candidates)
            shown[lists[lists >= 0]] = True
            for name, blocks in parts.items():
                blocks.append(_BY_USER[name](lists, relevant.span(start, stop)))
            if self.described is not None:
                varieties.append(_variety(np.append(self.described[0].find(items.text), -1)[lists], self.described[1]))

        by_user = {name: np.concatenate(blocks) for name, blocks in parts.items()}
        figures = {name: Figure(float(values.mean()), values) for name, values in by_user.items()}
        offered = len(catalogue if candidates is None else candidates)
        figures["coverage"] = Figure(int(shown.sum()) / max(offered, 1), np.empty(0))
        if varieties:
            figures[VARIETY] = Figure(float(np.concatenate(varieties).mean()), np.concatenate(varieties))
        return {f"{name}@{self.k}": figures[name] for name in (*self.list_metrics, VARIETY) if name in figures}

    def _top(self, rec: Recommender, users: Ids, items: Ids, candidates: Any) -> Ints:
        """users x k: what `recommend` serves, as positions among `items`, padded with -1."""
        table = rec.recommend(
            users.text,
            self.k,
            candidates=candidates,
            diversity=self.diversity,
            include_seen=self.include_seen,
            at=date.min if self.right_after and rec.schema.newest is not None else None,
            threads=self.threads,
        )
        places = table["rank"].to_numpy() - 1
        owners = users.find(table["user"].filter(places == 0))
        lists = np.full((len(users), self.k), -1, np.int32)
        lists[owners[np.cumsum(places == 0) - 1], places] = items.find(table["item"])
        return lists


def _variety(lists: Ints, features: Csr) -> ranking.PerUser:
    """Intra-list distance: 1 less the mean cosine of two different items of a list. `lists` is padded with -1."""
    owners, places = (lists >= 0).nonzero()
    listed = Csr.from_entries(owners, lists[owners, places], np.ones(len(owners)), (len(lists), features.height))
    cosines = Csr.from_scipy(listed.scipy() @ features.scipy()).row_squares() - listed.scipy() @ features.row_squares()
    return np.asarray(1 - cosines / np.maximum(listed.counts * (listed.counts - 1), 1), np.float64)


def meaningless(events: pl.DataFrame) -> list[str]:
    """A warning against reading the errors, if all the ratings are equal."""
    if (ratings := _rated(events)["rating"]).n_unique() != 1:
        return []
    return [f"RMSE and MAE are meaningless here: every rating is {ratings[0]:g}, so a constant scores 0. Compare NDCG."]


def _least_liked(ratings: NDArray[np.float32], low: float, high: float) -> float:
    """The lowest rating in use in the top quarter of the scale: 4 of five stars, and 8 of ten points."""
    return float(ratings[ratings >= high - (high - low) / 4].min(initial=high))


def _rated(events: pl.DataFrame) -> pl.DataFrame:
    if "rating" not in events.columns:
        return events.with_columns(rating=pl.lit(1.0))
    return events.filter(pl.col("rating").is_not_null())
