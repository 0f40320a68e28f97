"""Compare models on events that they have not seen."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from datetime import date
from typing import Any

import polars as pl

from featrec import models as registry
from featrec.core.fork import need_polars_threads
from featrec.core.progress import Progress, silent
from featrec.data import Dataset
from featrec.data.ids import id_texts
from featrec.data.read.id_lists import read_items
from featrec.errors import FeatrecWarning, InputError
from featrec.evaluation.comparison import Entrants, compare
from featrec.evaluation.results import Evaluation
from featrec.evaluation.scoring import Scoring, meaningless
from featrec.evaluation.splits import Split, check_types, hit_types
from featrec.options import Listing, check
from featrec.recommender import Recommender
from featrec.recommender.arguments import as_list

__all__ = ["Evaluation", "evaluate", "score"]

Entrant = str | tuple[str, Mapping[str, Any]]


def evaluate(
    data: Dataset,
    models: str | Sequence[Entrant] = "fcr",
    split: str = "k-fold",
    *,
    folds: int | None = None,
    test_share: float | None = None,
    cut: date | str | int | None = None,
    only_new: bool = False,
    include_seen: bool = False,
    hits: str | Sequence[str] | None = None,
    metrics: Sequence[str] | None = None,
    k: int = 10,
    min_rating: float | None = None,
    diversity: float | Sequence[float] | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Fit and measure each model on the same folds, beside the trivial baselines that suit the data and the split.

    A model is a name, or a name with its settings: ("fcr", {"factors": 32}). `settings` go to every model that has
    them. `split` is "k-fold", "holdout", "time", "leave-last-out", "new-item" or "new-user", and each fold holds out
    `test_share`. Lists are drawn from the whole catalogue, or with `only_new` from the new-item split's held-out items.
    With `include_seen`, coming back to an item is a hit too. `hits` names the event types that count, if not all do.
    Each `diversity` adds a row for each model, and the lists' variety is then measured too.
    """
    if not isinstance(data, Dataset):
        raise InputError(f"evaluate takes a Dataset, not a {type(data).__name__}; wrap it in featrec.Dataset(...)")
    need_polars_threads()
    entrants = _entrants([models] if isinstance(models, str) else models, settings or {})
    scoring = Scoring.of(data.events, metrics, k, min_rating, threads)
    how = Split.of(split, folds, test_share, cut, only_new, seed, include_seen, hits)
    diversities = as_list(diversity)
    for each in diversities:
        check({"diversity": each}, Listing)
    return compare(data, entrants, how, scoring, progress, sorted(set(diversities) - {0}))


def score(
    rec: Recommender,
    events: Any,
    *,
    metrics: Sequence[str] | None = None,
    k: int = 10,
    min_rating: float | None = None,
    candidates: Any = None,
    include_seen: bool = False,
    hits: str | Sequence[str] | None = None,
    threads: int | None = None,
) -> dict[str, float]:
    """Measure a fitted recommender on a file or table of held-out events, read as its own events were."""
    test = rec.schema.read_events(events).frame
    test = test.sort("time", maintain_order=True) if "time" in test else test
    types = id_texts(test["event"]).str.to_lowercase() if "event" in test else pl.Series(dtype=pl.String)
    check_types(wanted := hit_types(hits), types.drop_nulls().unique().sort().to_list())
    test = test.with_columns(hit=types.is_in(wanted).fill_null(False) if wanted else True)
    test = test.group_by("user", "item", maintain_order=True).agg(pl.any("hit"), pl.col("^rating$").drop_nulls().last())
    scoring = replace(Scoring.of(test, metrics, k, min_rating, threads, rec.scale), include_seen=include_seen)
    figures = scoring.measure(rec, test, None if candidates is None else read_items(candidates)["item"].unique())
    if not figures:
        raise InputError("nothing can be measured: lists need users whom the model knows, and errors a rating model")
    for flag in meaningless(test) if figures.keys() & scoring.errors else []:
        warnings.warn(flag, FeatrecWarning, stacklevel=2)
    return {metric: figure.value for metric, figure in figures.items()}


def _entrants(models: Sequence[Entrant], shared: Mapping[str, Any]) -> Entrants:
    """Label the models, and check every setting before the first fit starts."""
    entrants, unused = {}, set(shared)
    for model in models:
        if not isinstance(model, str) and not (isinstance(model, tuple) and len(model) == 2):
            raise InputError(
                f"a model is a name or a (name, settings) pair, not {model!r}; to measure a fitted one, use score"
            )
        name, own = (model, {}) if isinstance(model, str) else model
        known = {field.name for field in fields(registry.module(name).Settings)}
        settings = {key: value for key, value in shared.items() if key in known} | dict(own)
        registry.settings_for(name, settings)
        unused -= known
        label = " ".join([name, *(f"{key}={value}" for key, value in own.items())])
        entrants[label] = name, settings
    if unused:
        raise InputError(f"none of the models has a setting {min(unused)!r}")
    return entrants
