"""From a data set to a recommender."""

from __future__ import annotations

import json
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from numba.core import event

from featrec import models
from featrec.data import Dataset
from featrec.errors import FeatrecWarning, InputError
from featrec.interactions import Interactions
from featrec.models.base import Model, Run
from featrec.models.weighting import inverse_frequency
from featrec.progress import Progress, silent
from featrec.recommender.log import Block
from featrec.recommender.memory import check_memory
from featrec.recommender.recommender import Recommender
from featrec.recommender.requests import read_threads, whole_number
from featrec.recommender.state import votes
from featrec.recommender.storage import Snapshot, StoredIds
from featrec.solvers.workers import Workers
from featrec.sparse import floats

COMPILING = "Compiling, on the first run only"


def fit(
    data: Dataset,
    model: str = "fcr",
    *,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress = silent,
    **settings: Any,
) -> Recommender:
    """Fit a model. Any other keyword is one of its settings; the default model chooses those that are left out.

    The result depends on the data, the settings and `seed`, and never on `threads`.
    """
    if not isinstance(data, Dataset):
        raise InputError(f"fit takes a Dataset, not a {type(data).__name__}; write fit(featrec.Dataset(events))")
    seed, threads = whole_number("seed", seed, 0), read_threads(threads)
    check_memory(data.interactions, models.settings_for(model, settings))
    announcer = _Announcer(progress)
    with event.install_listener("numba:compile", announcer), Workers.start(threads) as workers:
        fitted = models.fit_model(model, data.interactions, settings, Run(seed, workers, progress))
    for message in fitted.warnings:
        warnings.warn(message, FeatrecWarning, stacklevel=2)
    recommender = Recommender(_snapshot(data, fitted).open())
    if announcer.has_announced:
        # Compile what a list needs while the caller still expects to wait.
        recommender.recommend(data.users.text.item(0), reasons=True)
    return recommender


def _snapshot(data: Dataset, model: Model) -> Snapshot:
    arrays = data.interactions
    histories, scale = arrays.histories, _scale(arrays)
    warm = histories.events.column_counts() > 0
    # Times serve to age events and to tell which of two ratings is the later.
    needs_times = scale is not None or data.schema.options.half_life is not None
    return Snapshot(
        model=model,
        schema=data.schema.to_json(),
        scale=scale,
        users=StoredIds.of(data.users),
        items=StoredIds.of(data.items),
        titles=data.titles,
        feature_names=data.vocabulary.text,
        fields=arrays.fields,
        field_names=tuple(data.field_names),
        described=arrays.catalogue,
        features=arrays.features,
        rarity=inverse_frequency(arrays.features, warm),
        events=Block(histories, data.times if needs_times else None),
        warm=warm,
        popularity=floats(np.bincount(histories.events.indices, votes(histories, scale), arrays.n_items)),
        report=(*data.report.summary(), *describe(model)),
        meta=json.dumps({"receipts": data.receipts} if data.receipts else {}),
    )


def _scale(data: Interactions) -> tuple[float, float] | None:
    ratings = data.histories.ratings
    return None if ratings is None else (float(np.nanmin(ratings)), float(np.nanmax(ratings)))


def describe(model: Model) -> list[str]:
    """The model's lines of the fit report. Its settings are written as `--set` takes them."""
    return [f"Model: {model.name}{_assignments(model.settings)}", *model.notes]


def _assignments(settings: Mapping[str, Any]) -> str:
    def text(value: Any) -> str:
        return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)

    chosen = [f"{name}={text(value)}" for name, value in settings.items() if value is not None]
    return f", with {' '.join(chosen)}" if chosen else ""


class _Announcer(event.Listener):  # type: ignore[misc]
    """Numba raises its event only for code that is not in its cache."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self.has_announced = False

    def on_start(self, _: object) -> None:
        """Numba compiles under a lock, so threads come here one at a time."""
        if not self.has_announced:
            self.has_announced = True
            self._progress(COMPILING, 0, 0)

    def on_end(self, _: object) -> None:
        pass
