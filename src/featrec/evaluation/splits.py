"""Ways to hold events out. The training side is a `Dataset` that has never heard of them, or of their tags."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from itertools import pairwise, starmap

import numpy as np
import polars as pl

from featrec.core.cells import combine
from featrec.core.clock import whole_seconds
from featrec.core.events import indptr_of
from featrec.core.sparse import Indices, Mask, floats
from featrec.core.timeline import SECOND
from featrec.data import Dataset
from featrec.data.dataset import Until
from featrec.errors import InputError
from featrec.options import whole_number

NAMES = ("k-fold", "holdout", "time", "leave-last-out", "new-item", "new-user")
FORWARD = ("time", "leave-last-out")
"""The splits that cut between events, and so through a pair that recurs."""
MAX_FOLDS = 1000
_FOLDS = 5
_TEST_SHARE = 0.2


@dataclass(frozen=True)
class Fold:
    train: Dataset
    test: pl.DataFrame
    """user, item[, rating], hit: one row for each held-out pair, and whether it has an event of a type that counts."""
    repeats: int = 0
    """The pairs that are not tested because the training side has them."""
    candidates: pl.Series | None = None
    """The items to rank, if not all."""
    newcomers: Dataset | None = None
    """What the test users reveal to the fitted model, which is not refitted."""


@dataclass(frozen=True)
class Split:
    """A way to split, with its defaults filled in. No two folds test the same event."""

    name: str
    folds: int
    share: float
    """What each fold holds out, of the pairs, the events, the items or the users."""
    cut: int | None = None
    only_new: bool = False
    seed: int = 0
    include_seen: bool = False
    """Whether coming back to an item is tested."""
    hits: tuple[str, ...] = ()
    """The types of event that count as hits, if not all."""

    @classmethod
    def of(
        cls,
        name: str,
        folds: int | None = None,
        test_share: float | None = None,
        cut: date | str | int | None = None,
        only_new: bool = False,
        seed: int = 0,
        include_seen: bool = False,
        hits: str | Sequence[str] | None = None,
    ) -> Split:
        name = "k-fold" if name == "kfold" else name
        if name not in NAMES:
            raise InputError(f"there is no split {name!r}; choose from {', '.join(NAMES)}")
        if cut is not None and (name != "time" or test_share is not None):
            raise InputError("a cut goes with the time split, and takes the place of a test share")
        if only_new and name != "new-item":
            raise InputError("ranking only new items goes with the new-item split")
        if include_seen and name not in FORWARD:
            raise InputError("only the time and leave-last-out splits hold out repeats; the others keep a pair whole")
        if test_share is not None and name == "leave-last-out":
            raise InputError("the leave-last-out split holds out each user's last event, and takes no test share")
        if folds is None:
            folds = 1 if name in ("holdout", "leave-last-out") or cut is not None else _FOLDS
        if (folds := whole_number("folds", folds, 2 if name == "k-fold" else 1)) > MAX_FOLDS:
            raise InputError(f"folds must be at most {MAX_FOLDS:,}, not {folds:,}")
        if test_share is None:
            test_share = {"k-fold": 1 / folds, "time": _TEST_SHARE / folds}.get(name, min(1 / folds, _TEST_SHARE))
        in_all = round(folds * test_share, 9)
        if not 0 < test_share < 1 or in_all > 1 or (in_all == 1 and name == "time"):
            raise InputError(f"{folds} fold(s) cannot each hold out a share of {test_share:g}; lower one of the two")
        return cls(
            name,
            folds,
            test_share,
            None if cut is None else _epoch_seconds(cut),
            only_new,
            whole_number("seed", seed, 0),
            include_seen,
            hit_types(hits),
        )

    def __str__(self) -> str:
        folds = f"{self.name} split with {self.folds} fold{'s' * (self.folds > 1)}"
        if self.cut is not None:
            return f"{folds} after {_moment(self.cut)}"
        if self.name == "leave-last-out":
            return folds
        unit = {"new-item": "items", "new-user": "users", "time": "events"}.get(self.name, "pairs")
        return f"{folds} of {100 * self.share:.3g}% of the {unit}" + ", ranked among themselves" * self.only_new

    def apply(self, data: Dataset) -> Iterator[Fold]:
        """One fold at a time, so that only one training set is in memory."""
        log, pairs = data.log, data.log_pairs
        counts = _of_types(data, self.hits)

        def fold(known: Mask, held: Mask, until: Until = np.inf) -> Fold:
            seen = np.bincount(pairs[known], minlength=len(data.events)).astype(np.bool_)[pairs]
            repeats = held & seen & (not self.include_seen)
            test = _test_pairs(data, held & ~repeats, counts)
            return Fold(data.keep_events(known, until), test, len(np.unique(pairs[repeats & counts])))

        if self.name == "time":
            yield from starmap(fold, self._windows(data))
        elif self.name == "leave-last-out":
            yield from starmap(fold, self._last_moments(data, counts))
        elif self.name == "new-item":
            for held in self._deal(log.items, "items"):
                plain = fold(~held, held)
                yield replace(plain, candidates=plain.test["item"].unique() if self.only_new else None)
        elif self.name == "new-user":
            revealed = self._half_of_each(data)[pairs]
            for held in self._deal(log.users, "users"):
                newcomers = data.keep_events(held & revealed) if (held & revealed).any() else None
                yield replace(fold(~held, held & ~revealed), newcomers=newcomers)
        else:
            for held in self._deal(pairs, "pairs"):
                yield fold(~held, held)

    def _deal(self, owners: Indices, unit: str) -> Iterator[Mask]:
        """Shuffle the events' owners, and mark the events of one slice of them after another."""
        present = np.flatnonzero(np.bincount(owners))
        edges = np.rint(np.arange(self.folds + 1) * self.share * len(present))
        if not 0 < np.diff(edges).min() <= np.diff(edges).max() < len(present):
            raise InputError(f"{len(present):,} {unit} are too few for a {self}; use fewer folds or more data")
        places = np.zeros(present[-1] + 1, np.int64)
        places[present] = np.random.default_rng(self.seed).permutation(len(present))
        for start, stop in pairwise(edges):
            yield ((start <= places) & (places < stop))[owners]

    def _half_of_each(self, data: Dataset) -> Mask:
        """Half of each user's pairs, rounded down: those that began first, or random ones if there is no order."""
        matrix = data.interactions.histories.events
        users, luck = matrix.rows, np.random.default_rng([self.seed, 1]).random(len(matrix.data))
        began = np.zeros(len(users)) if data.log.times is None else _first_times(data)
        places = np.empty(len(users), np.int64)
        places[np.lexsort((luck, began, users))] = np.arange(len(users))
        return np.asarray(places - matrix.indptr[users] < matrix.counts[users] // 2)

    def _windows(self, data: Dataset) -> Iterator[tuple[Mask, Mask, Until]]:
        """Train on all that happened up to a cut, and test on what happened by the next."""
        if data.log.times is None or not data.log.dated:
            raise InputError("the time split needs a timestamp column in the events; add one or choose another split")
        times = whole_seconds(data.log.times)
        if self.cut is None:
            cuts = np.quantile(times, 1 - self.share * np.arange(self.folds, -1, -1), method="lower")
        else:
            later = times[times > self.cut]
            if len(later) in (0, len(times)):
                first, last = _moment(int(times.min())), _moment(int(times.max()))
                raise InputError(f"the cut must have events on both sides; they run from {first} to {last}")
            cuts = np.r_[self.cut, np.quantile(later, np.arange(1, self.folds + 1) / self.folds, method="lower")]
        if len(np.unique(cuts)) < len(cuts):
            raise InputError(f"too many events share one timestamp for a {self}; use fewer folds or a larger share")
        for start, end in pairwise(cuts.tolist()):
            yield times <= start, (start < times) & (times <= end), start

    def _last_moments(self, data: Dataset, counts: Mask) -> Iterator[tuple[Mask, Mask, Until]]:
        """Test each user at the last time at which they have both a past and a possible hit, and train on that past.

        Each further fold goes one such time further back.
        """
        users, times = data.log.users, data.log.times
        if times is None:
            raise InputError("the leave-last-out split needs a timestamp or a position column in the events")
        known, never = np.ones(len(users), np.bool_), np.iinfo(np.int64).max
        testable = counts & (times > times[indptr_of(users, len(data.users))[users]])
        if not self.include_seen:
            testable &= times == _first_times(data)[data.log_pairs]
        cuts = np.full(len(data.users), never)
        for _ in range(self.folds):
            if not (testable := testable & known).any():
                raise InputError(f"too few users have events at different times for a {self}")
            cuts[users[testable]] = -never
            np.maximum.at(cuts, users[testable], times[testable])
            held, known = known & (times == cuts[users]), times < cuts[users]
            yield known, held, (cuts - 1) / SECOND if data.log.dated else np.inf


def hit_types(hits: str | Sequence[str] | None) -> tuple[str, ...]:
    """In lower case, as types are read."""
    return tuple(str(name).lower() for name in ([hits] if isinstance(hits, str) else hits or ()))


def check_types(wanted: Sequence[str], found: Sequence[str]) -> None:
    if wanted and not found:
        raise InputError("counting only some types as hits needs a column of event types")
    if unknown := [name for name in wanted if name not in found]:
        raise InputError(f"no event has the type {unknown[0]!r}; choose from {', '.join(found[:20])}")


def _of_types(data: Dataset, wanted: tuple[str, ...]) -> Mask:
    check_types(wanted, [name for name in data.event_types if name])
    if not wanted or data.log.types is None:
        return np.ones(len(data.log.users), np.bool_)
    return np.isin(data.event_types, wanted)[data.log.types]


def _first_times(data: Dataset) -> Indices:
    assert data.log.times is not None
    first = np.full(len(data.events), np.iinfo(np.int64).max)
    np.minimum.at(first, data.log_pairs, data.log.times)
    return first


def _test_pairs(data: Dataset, held: Mask, counts: Mask) -> pl.DataFrame:
    events = data.log.take(held)
    shape = len(data.users), len(data.items)
    pairs, ratings = combine(events.users, events.items, shape, floats(counts[held]), events.ratings)
    columns = {"user": data.users.text.gather(pairs.rows), "item": data.items.text.gather(pairs.indices)}
    rated = {} if ratings is None else {"rating": pl.Series(ratings, nan_to_null=True)}
    return pl.DataFrame(columns | rated).with_columns(hit=pairs.data > 0)


def _epoch_seconds(cut: date | str | int) -> int:
    """A time without a zone is in UTC, as in the data."""
    text = str(cut)
    try:
        is_epoch = isinstance(cut, int | np.integer) or (text.isdecimal() and len(text) != len("20240131"))
        moment = datetime.fromtimestamp(int(text), UTC) if is_epoch else datetime.fromisoformat(text)
    except ValueError, OverflowError, OSError:
        raise InputError(f"the cut must be a date such as 2024-01-31, or epoch seconds, not {text!r}") from None
    return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())


def _moment(seconds: int) -> str:
    return str(np.datetime64(int(seconds), "s")).replace("T", " ")
