"""Choose the ranking settings that the caller left open.

The amount of work follows from the size of the data, never from the clock, so one seed gives one model.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from featrec.models.base import Run
from featrec.models.fcr.blend import Blend
from featrec.models.fcr.calibration import learn_blend
from featrec.models.fcr.model import FittedTerms
from featrec.models.fcr.search import Search
from featrec.models.fcr.settings import RankingSettings
from featrec.models.fcr.validation import Fold, cut_folds, quality
from featrec.models.sampling import sample_users
from featrec.models.training import TrainingData

_FEWEST_EVENTS = 300
_LARGE = 5_000_000
"""Above this many events, trying other links would be half of the search, on a sample too thin to speak for them."""
_MOST_FACTORS = 512
_LARGEST_VECTORS = 50e6
# Features that place new items may seem to lose a little on known ones, by chance or because the settings also serve
# new items. Leaving them out of the fit would cost new items far more.
_TOLERATED = 0.05


@dataclass(frozen=True)
class Tuned:
    settings: RankingSettings
    blend: Blend | None = None
    figures: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def sample_size(events: int) -> int:
    """How many events to search on: all of a small data set, and of a large one about what one whole fit pays for."""
    return int(np.clip(events / 25, 350_000, 1_500_000))


def untuned(source: TrainingData, given: Mapping[str, Any]) -> Tuned:
    """Without features this is the quickest fit there is, which learned links would more than double."""
    return Tuned(RankingSettings(**{"ease": bool(len(source.features.data)), **given}))


def tune(source: TrainingData, given: Mapping[str, Any], run: Run) -> Tuned:
    events, start = int(source.user_counts.sum()), RankingSettings(**given)
    folds = cut_folds(sample_users(source, sample_size(events), run.seed), run)
    search, evidence = Search(folds, given, run), [fold.evidence for fold in folds]
    if sum(evidence) < _FEWEST_EVENTS:
        return Tuned(start, notes=("Too few events to validate on, so the settings are the defaults.",))
    weighs_features = bool(folds[0].data.prior.features.width) and "feature_weight" not in given
    if evidence[0] < _FEWEST_EVENTS:
        note = "Too few events to choose settings on, so they are the defaults."
        if not weighs_features:
            return Tuned(start, notes=(note,))
        without = replace(start, feature_weight=0)
        gain, helps = _feature_gain(search, start, without)
        best = start if helps else without
        return Tuned(best, None, {"feature_gain": gain}, (note, _on_features(best, gain)))

    is_sample = events > sample_size(events)
    quick = replace(start, factors=min(start.factors, 64)) if is_sample else start
    has_features = bool(folds[0].data.prior.features.width and start.feature_weight)
    links = ("link_features", "link_penalty") if start.ease and start.neighbours != 0 and events <= _LARGE else ()
    best, figures = search.climb(quick, *links[:has_features], "penalty"), {}
    if weighs_features:
        without = search.climb(replace(quick, feature_weight=0), "penalty")
        figures["feature_gain"], helps = _feature_gain(search, best, without)
        best = best if helps else without
    best = search.climb(best, *links[1:], "prominence", "confidence")
    widened = "factors" not in given and not is_sample
    best = replace(best, factors=max(start.factors, _affordable_factors(source) * widened))
    fits = search.fits(best)
    blend = learn_blend(fits)
    figures |= _figures(fits, blend)
    return Tuned(best, blend, figures, tuple(_notes(best, figures)))


def _affordable_factors(source: TrainingData) -> int:
    """More seldom cost quality, and leave less to the random start. Validation is too noisy to choose among them."""
    rows = len(source.user_counts) + sum(source.catalogue.shape)
    return int(min(1.75 * source.user_counts.sum() ** 0.5, _LARGEST_VECTORS / rows, _MOST_FACTORS)) // 64 * 64


def _feature_gain(search: Search, settings: RankingSettings, without: RankingSettings) -> tuple[float, bool]:
    """What features add on known items, and whether that is enough to keep them."""
    gain = search.change(without, settings).mean
    return gain, gain > 0 or (gain > -_TOLERATED and search.places_new_items(settings))


def _figures(fits: Sequence[tuple[Fold, FittedTerms]], blend: Blend) -> dict[str, float]:
    found = defaultdict(list)
    for fold, terms in fits:
        known, new = fold.lists(terms, blend, [terms.known, fold.like_new])
        found["ndcg"].append(quality(known, fold.on_known))
        found["popular_ndcg"].append(quality(fold.popular(), fold.on_known))
        if len(fold.on_new.data) and (new.scores > 0).any():
            found["new_item_ndcg"].append(quality(new, fold.on_new))
    return {name: float(np.concatenate(scores).mean()) for name, scores in found.items()}


def _notes(settings: RankingSettings, figures: dict[str, float]) -> Iterator[str]:
    yield "Validation NDCG@10: {ndcg:.4f}, against {popular_ndcg:.4f} for the most popular items.".format(**figures)
    if "feature_gain" in figures:
        yield _on_features(settings, figures["feature_gain"])
    if "new_item_ndcg" in figures:
        yield f"Among new items alone, from their features: {figures['new_item_ndcg']:.4f}."


def _on_features(settings: RankingSettings, gain: float) -> str:
    if not settings.feature_weight:
        return "Features did not help on known items, so they are used for new items only."
    return f"Features added {f'{gain:.1%}' if gain > 0 else 'nothing'} on known items."
