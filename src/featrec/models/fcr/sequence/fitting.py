"""Fit the terms of order and time, learn their weights forward in time, and drop those that do not help."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from featrec.core.clock import newest_times, present
from featrec.core.histories import Histories
from featrec.core.interactions import Interactions
from featrec.core.sparse import Floats, Offsets, floats
from featrec.core.threads import SERIAL
from featrec.models.base import Head, Run
from featrec.models.fcr.event_weights import EventWeights
from featrec.models.fcr.sequence.learning import Trial, learn
from featrec.models.fcr.sequence.model import Horizon, SequenceModel
from featrec.models.fcr.sequence.popularity import Popularity, Trend
from featrec.models.fcr.sequence.recent import gate, least_liked
from featrec.models.fcr.sequence.recent_taste import RecentTaste
from featrec.models.fcr.sequence.repeats import Repeats
from featrec.models.fcr.sequence.term import SequenceData, SequenceTerm
from featrec.models.fcr.sequence.timescale import Timescale
from featrec.models.fcr.sequence.transitions import Transitions
from featrec.models.fcr.sequence.validation import folds
from featrec.models.sampling import draw_users, sample_users
from featrec.models.training import LocalData, TrainingData
from featrec.models.trends import Trends
from featrec.scoring.items import Items

TERMS: tuple[type[SequenceTerm], ...] = Transitions, RecentTaste, Repeats, Trend, Popularity

_COUNTED_PAIRS = 20_000_000
"""Transitions are counted in one process, on whole histories with up to so many pairs."""
_VALIDATED_PAIRS, _LARGE = 800_000, 2_000_000
"""Larger data is validated with half the pairs and cases, since its own fit already takes long."""
_CASES, _FEWEST_CASES, _SCORES = 8000, 2000, 300_000_000
_DEFAULT_CONTEXT = floats([gate(events=np.log(10)), gate(), gate(events=np.log(200), days_away=np.log(100))])


class FittedSequence(NamedTuple):
    model: SequenceModel
    figures: dict[str, float]
    notes: tuple[str, ...]


def fit_sequence(
    data: TrainingData, items: Items, fit_lasting: Callable[[Interactions], Head] | None, run: Run
) -> FittedSequence:
    """`fit_lasting` fits the rest of the score on earlier events. Without it the terms keep their default weights."""
    run.progress("Counting what follows what", 0, 0)
    model = _with_defaults(data, items, None, run)
    if fit_lasting is None:
        return FittedSequence(model, {}, ())

    halving = int(data.user_counts.sum() > _LARGE)
    sample, trials = sample_users(data, _VALIDATED_PAIRS >> halving, run.seed), list[Trial]()
    cases = int(np.clip(_SCORES / sample.n_items, _FEWEST_CASES, _CASES >> halving))
    for fold in folds(sample, model.event_weights, model.scale.now, cases, run.seed):
        run.progress("Validating forward in time", len(trials), 0)
        lasting = fit_lasting(fold.train)
        scale = model.scale._replace(now=fold.now)
        earlier = _with_defaults(LocalData(fold.train, run.workers), lasting.items, scale, run)
        index = lasting.index()
        for group in (group for group in fold.cases if group.wanted.height):
            caught_up = earlier if group.heard_until in (None, fold.now) else _heard(earlier, sample, group.heard_until)
            trials.append(Trial(lasting, index, caught_up, group, fold.available, run.workers))
    return FittedSequence(*learn(model, trials))


def _heard(model: SequenceModel, data: Interactions, until: int) -> SequenceModel:
    """With the trends that a service would have by then."""
    assert model.trends is not None and data.histories.timeline is not None
    heard = LocalData(data.keep_events(data.histories.timeline.times <= until), SERIAL)
    return replace(model, trends=Trends.fit(heard, model.trends.least_liked, until, model.scale.day))


def _with_defaults(data: TrainingData, items: Items, scale: Timescale | None, run: Run) -> SequenceModel:
    weights = EventWeights.measure(data)
    histories = data.histories(draw_users(data.user_counts, _COUNTED_PAIRS, np.random.default_rng([run.seed, 4])))
    assert histories.timeline is not None
    scale = scale or Timescale.of(histories.timeline, present(np.concatenate(data.gather(_newest))))
    trends = Trends.fit(data, least_liked(weights), scale.now, scale.day) if histories.timeline.dated else None
    given = SequenceData(histories, data.item_counts, items, weights, scale, trends, run.workers)
    terms = tuple(term for kind in TERMS if (term := kind.fit(given)) is not None)
    horizon = Horizon(terms, _DEFAULT_CONTEXT)
    return SequenceModel(horizon, horizon, weights, scale, _traits(data.item_counts, trends), trends)


def _traits(counts: Offsets, trends: Trends | None) -> Floats:
    recent = np.zeros(len(counts)) if trends is None else trends.votes.base[:, -2]
    columns = [(np.append(values, 0) + 0.5) / (values[counts > 0].mean() + 0.5) for values in (counts, recent)]
    return floats(np.log(np.column_stack(columns)))


def _newest(histories: Histories) -> Offsets:
    assert histories.timeline is not None
    return newest_times(histories.timeline.times)
