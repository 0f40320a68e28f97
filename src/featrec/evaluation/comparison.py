"""Fit each model on each fold, and measure it."""

import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
import polars as pl

from featrec.core.printing import count
from featrec.core.progress import Progress
from featrec.data import Dataset
from featrec.errors import FeatrecWarning, InputError
from featrec.evaluation.results import FIT_SECONDS, LIST_BASELINE, RATING_BASELINE, RECENT_BASELINE, Evaluation
from featrec.evaluation.scoring import STRANGERS, Figure, Scoring, meaningless
from featrec.evaluation.splits import FORWARD, Fold, Split
from featrec.models.tfidf import inverse_frequency, weigh
from featrec.recommender import Recommender, fit

Entrants = Mapping[str, tuple[str, Mapping[str, Any]]]
"""label -> the model's name and settings"""


def compare(
    data: Dataset,
    entrants: Entrants,
    split: Split,
    scoring: Scoring,
    progress: Progress,
    diversities: Sequence[float] = (),
) -> Evaluation:
    """The trivial baselines are added to the entrants. The others are also measured at each diversity, from one fit."""
    varied = set(entrants) if scoring.list_metrics else set()
    baselines = [RATING_BASELINE] * bool(scoring.errors) + [LIST_BASELINE] * bool(scoring.list_metrics)
    if scoring.list_metrics and split.name in FORWARD and data.log.dated:
        baselines.append(RECENT_BASELINE)
    scoring = replace(
        scoring,
        include_seen=split.include_seen,
        strangers=split.name == "time",
        right_after=split.name == "leave-last-out",
    )
    entrants = {**entrants, **{name: (name, {}) for name in baselines}}
    flags = meaningless(data.events) if scoring.errors else []
    for flag in flags:
        warnings.warn(flag, FeatrecWarning, stacklevel=3)

    figures: dict[str, dict[str, dict[int, Figure]]] = {}
    fit_warnings: list[str] = []
    hits: Counter[str] = Counter()
    for number, fold in enumerate(split.apply(data), 1):
        if diversities:
            features = fold.train.interactions.features
            described = weigh(features, inverse_frequency(features, np.ones(features.height, np.bool_)))
            scoring = replace(scoring, described=(fold.train.items, described))
        for place, (label, (name, settings)) in enumerate(entrants.items()):
            progress("Evaluating", (number - 1) * len(entrants) + place, split.folds * len(entrants))
            started = perf_counter()
            rec = fit(fold.train, name, seed=split.seed, threads=scoring.threads, **settings)
            seconds = Figure(perf_counter() - started, np.empty(0))
            fit_warnings += rec.model.warnings
            # A constant gives no order, so its lists would be the popular ones again.
            own = replace(scoring, list_metrics=()) if name == RATING_BASELINE and scoring.errors else scoring
            rec = _introduced(rec, fold.newcomers)
            measured = {label: own.measure(rec, fold.test, fold.candidates) | {FIT_SECONDS: seconds}}
            for diversity in diversities if label in varied else ():
                lists = replace(own, errors=(), diversity=diversity)
                measured[f"{label} diversity={diversity:g}"] = lists.measure(rec, fold.test, fold.candidates)
            for row, found in measured.items():
                for metric, figure in found.items():
                    figures.setdefault(metric, {}).setdefault(row, {})[number] = figure
        hits += _count_hits(scoring.relevant(fold.test), fold)
    if list(figures) == [FIT_SECONDS]:
        raise InputError("no held-out event is a possible hit of a user with a history, so nothing can be measured")

    order = sorted(figures, key=lambda name: (name == FIT_SECONDS, STRANGERS in name, name not in scoring.errors))
    return Evaluation(
        f"A {split}, on {len(data.events):,} pairs.",
        {(metric, label): folds for metric in order for label, folds in figures[metric].items()},
        (*flags, *(_list_notes(scoring, split, hits) if scoring.list_metrics else ())),
        tuple(dict.fromkeys(fit_warnings)),
    )


def _introduced(rec: Recommender, newcomers: Dataset | None) -> Recommender:
    """With these users folded in."""
    if newcomers is None:
        return rec
    log, histories = newcomers.log, newcomers.interactions.histories
    users, items = newcomers.users.text.gather(log.users), newcomers.items.text.gather(log.items)
    events = pl.DataFrame({"user": users, "item": items, "weight": 1.0 if log.weights is None else log.weights})
    if log.ratings is not None:
        events = events.with_columns(rating=pl.Series(log.ratings, nan_to_null=True))
    if log.times is not None:
        times = pl.Series("position", log.times)
        events = events.with_columns(times.cast(pl.Datetime("us")).alias("timestamp") if log.dated else times)
    if log.restated is not None:  # Of a pair's ratings or tags, only the last counts.
        again = pl.lit(pl.Series("restated", log.restated))
        events = events.filter(~again | pl.struct("user", "item", again).is_last_distinct())
    tags = histories.tags
    if tags is None or not len(tags.indices):
        return rec.update(events=events)
    selected = newcomers.events.select("user", "item")[tags.rows]
    selected = selected.with_columns(tag=newcomers.vocabulary.text.gather(tags.indices))
    if not np.isnan(tags.data).all():
        selected = selected.with_columns(rating=pl.Series(tags.data, nan_to_null=True))
    return rec.update(events=events, tags=selected)


def _count_hits(wanted: pl.DataFrame, fold: Fold) -> Counter[str]:
    """The possible hits: all, those of users with no history, and those on items of which nothing is known."""
    users = pl.concat([data.users.text for data in (fold.train, fold.newcomers) if data is not None])
    train = fold.train.interactions
    is_blank = (train.features.counts == 0) & (train.histories.events.column_counts() == 0)
    return Counter(
        all=len(wanted),
        repeats=fold.repeats,
        strangers=len(wanted.filter(~pl.col("user").is_in(users.implode()))),
        blank=int(is_blank[fold.train.items.find(wanted["item"])].sum()),
    )


def _list_notes(scoring: Scoring, split: Split, hits: Counter[str]) -> Iterator[str]:
    if split.hits:
        yield f"Only events of the type {' or '.join(split.hits)} are hits."
    if scoring.min_rating is not None:
        yield f"A listed item is a hit if the user rated it {scoring.min_rating:g} or more."
    if split.include_seen:
        yield "Lists include the user's own items, and coming back to one is a hit."
    elif hits["repeats"]:
        yield f"{count(hits['repeats'], 'return')} to a user's own item went untested; include_seen counts them."
    if hits["strangers"]:
        how = "measured apart" if scoring.strangers else "not ranked"
        yield f"Users with no history are {how}; they hold {hits['strangers']:,} of {hits['all']:,} possible hits."
    if hits["blank"]:
        yield f"Items with no features and no training events hold {hits['blank']:,} of {hits['all']:,} possible hits."
