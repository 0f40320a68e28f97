"""From a data set to a recommender."""

import warnings
from typing import Any, Protocol

import numpy as np
import polars as pl
from numba.core import event
from numpy.typing import NDArray

from featrec import models
from featrec.core.histories import Histories
from featrec.core.patched import Patched
from featrec.core.progress import Progress, silent
from featrec.core.sparse import Csr, Mask, floats, ints
from featrec.core.threads import Workers
from featrec.data import Dataset
from featrec.data.entities.table import Entities
from featrec.data.report import Report
from featrec.data.schema import Schema
from featrec.errors import FeatrecWarning, InputError
from featrec.models.base import Model, Run
from featrec.models.tfidf import inverse_frequency
from featrec.options import read_threads, whole_number
from featrec.recommender.api import Recommender
from featrec.recommender.memory import check_memory
from featrec.recommender.state.loose_tags import LooseTags
from featrec.recommender.state.state import State, popularity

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
    recommender = Recommender(_state(data, fitted))
    if announcer.has_announced:
        # Compile what a list needs while the caller still expects to wait.
        recommender.recommend(data.users.text.item(0), reasons=True)
    return recommender


class Indexed(Protocol):
    """What a model keeps of a data set, on one machine or on a cluster, besides the events."""

    schema: Schema
    user_table: Entities
    item_table: Entities
    unpaired: pl.DataFrame
    meta: dict[str, Any]
    report: Report


def fitted_state(
    data: Indexed,
    model: Model,
    log: Patched[Histories],
    features: Csr,
    scale: tuple[float, float] | None,
    warm: Mask,
    votes: NDArray[np.float64],
) -> State:
    """Only `log` grows with the events. For a state that is only to be written, its arrays may be streamed."""
    nobody = Histories(Csr.empty(0, 0), None if scale is None else floats([]))
    catalogue = data.item_table.features
    return State(
        model=model,
        schema=data.schema,
        scale=scale,
        user_table=data.user_table,
        item_table=data.item_table,
        tagged=None if features is catalogue.base else Patched.of(features, catalogue.rows.blank),
        loose_tags=LooseTags.of(data.unpaired),
        placed=tuple(Patched.of(head.items) for head in model.heads),
        rarity=inverse_frequency(features, warm),
        log=log,
        audiences=Patched.of(nobody, nobody.blank(1)),
        warm=warm,
        unchanged=np.ones(data.user_table.ids.ordered, bool),
        n_fitted_attributes=len(data.user_table.vocabulary),
        popularity=Patched.of(floats(votes), floats([0])),
        hidden=frozenset(),
        hidden_rows=ints([]),
        report=(*data.report.summary(), *describe(model)),
        meta=data.meta,
    )


def _state(data: Dataset, model: Model) -> State:
    histories = data.interactions.histories
    ratings, warm = histories.ratings, histories.events.column_counts() > 0
    scale = None if ratings is None else (float(np.nanmin(ratings)), float(np.nanmax(ratings)))
    log = Patched.of(histories, histories.blank(1))
    return fitted_state(data, model, log, data.interactions.features, scale, warm, popularity(histories, scale))


def describe(model: Model) -> list[str]:
    """The model's lines of the fit report. Settings are written as `--set` takes them."""
    settings = [_assignment(name, value) for name, value in model.settings.items() if value is not None]
    return [f"Model: {model.name}" + (f", with {' '.join(settings)}" if settings else ""), *model.notes]


def _assignment(name: str, value: Any) -> str:
    return f"{name}={str(value).lower() if isinstance(value, bool) else value}"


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
