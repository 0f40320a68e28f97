"""Choose the ranking settings that the caller left open.

The amount of work follows from the size of the data, never from the clock, so one seed gives one model.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from featrec.interactions import Interactions
from featrec.models.base import Run
from featrec.models.fcr.assembly import Assembly
from featrec.models.fcr.blend import Blend
from featrec.models.fcr.material import Material
from featrec.models.fcr.settings import RankingSettings
from featrec.models.fcr.validation import Validation, quality
from featrec.progress import silent
from featrec.ranking.metrics import PerUser

_FEWEST_EVENTS = 300
_SMALL = 1_000_000
_SCORES = 60_000_000
_LARGEST_VECTORS = 50e6
_LADDERS: dict[str, tuple[float, ...]] = {
    "penalty": (0.1, 0.25, 0.5, 1, 1.6, 2.5, 4, 5.5, 7.5, 10, 14, 20, 30),
    "rarity": (0, 0.2, 0.4, 0.6),
    "prominence": (0, 0.15, 0.3),
    "confidence": (2, 5, 15, 40, 100),
    "feature_weight": (0.03, 0.1, 0.3, 1, 3, 10),
}
_LEAST_GAIN = 0.002
_FEATURE_MARGIN = 0.01
# A long list is a steadier guide than the top ten.
_LIST = 30
# Validation hides all of a new item's events and few of a known one's, so at face value it favours new items.
# They get at most this much of their share of the held-out events, as places in the top ten.
_NEW_ITEMS_DUE = 0.5
_LONG_TAIL = 0.75
_NEW_ITEM_SCALES = np.exp(np.arange(-1.5, 1.5, 0.04))


@dataclass(frozen=True)
class Tuned:
    settings: RankingSettings
    figures: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def sample_size(events: int) -> int:
    """How many events to search on: all of a small data set, and of a large one about what one whole fit pays for."""
    return int(np.clip(events / 25, 350_000, 1_500_000))


class _Search:
    """Coordinate ascent along fixed ladders of values, by NDCG on held-out events of known and of new items."""

    def __init__(self, validation: Validation, material: Material, given: Mapping[str, Any], run: Run) -> None:
        self.validation, self.material, self._given, self._run = validation, material, given, run
        self._scores: dict[RankingSettings, list[PerUser]] = {}

    def fit(self, settings: RankingSettings) -> Assembly:
        self._run.progress("Choosing settings", len(self._scores), 0)
        return Assembly(self.material, settings, replace(self._run, progress=silent))

    def scores(self, settings: RankingSettings, assembly: Assembly | None = None) -> list[PerUser]:
        """Among the known items and, if they have features, among the new ones."""
        if settings not in self._scores:
            assembly, validation = assembly or self.fit(settings), self.validation
            groups = [(assembly.known, validation.on_known)]
            if self.material.features.counts[validation.on_new.indices].any():
                groups.append((validation.like_new, validation.on_new))
            lists = validation.lists(assembly, Blend.of(settings.blend), [among for among, _ in groups], _LIST)
            self._scores[settings] = [quality(found, wanted) for found, (_, wanted) in zip(lists, groups, strict=True)]
        return self._scores[settings]

    def beats(self, trial: RankingSettings, best: RankingSettings, errors: float = 1) -> bool:
        """By so many standard errors: following every rise in a noisy score ends below the defaults."""
        old, new = self.scores(best), self.scores(trial)
        # Each group counts by its relative change, unless it scores so low that this would be noise.
        changes = [(b - a) / max(a.mean(), old[0].mean(), 1e-9) for a, b in zip(old, new, strict=True)]
        error = sum(change.var() / len(change) for change in changes) ** 0.5
        return bool(sum(change.mean() for change in changes) > errors * error + _LEAST_GAIN)

    def climb(self, best: RankingSettings, *names: str) -> RankingSettings:
        for name in (name for name in names if name not in self._given):
            start = getattr(best, name)
            above = [value for value in _LADDERS[name] if value > start]
            below = [value for value in reversed(_LADDERS[name]) if value < start]
            for direction in (above, below):
                for value in direction:
                    trial = replace(best, **{name: value})  # type: ignore[arg-type]
                    if self.beats(trial, best):
                        best = trial
                    elif self.scores(trial)[0].mean() <= self.scores(best)[0].mean() * (1 + _LEAST_GAIN):
                        break
                if getattr(best, name) != start:
                    break
        return best

    def widen(self, best: RankingSettings, most: int) -> Assembly:
        """Double the factors for as long as that pays."""
        assembly = self.fit(best)
        while "factors" not in self._given and best.factors * 2 <= most:
            trial = replace(best, factors=best.factors * 2)
            wider = self.fit(trial)
            for fitted in assembly, wider:
                self.scores(fitted.settings, fitted)
            if not self.beats(trial, best, errors=0):  # More factors cost time, but hardly ever quality.
                break
            best, assembly = trial, wider
        return assembly


def tune(sample: Interactions, events: int, rows: int, given: Mapping[str, Any], run: Run) -> Tuned:
    """Search on a `sample` of data that has `events` events, and `rows` users, items and features in all."""
    start, validation = RankingSettings(**given), Validation(sample, _SCORES if events <= _SMALL else _SCORES // 4, run)
    material = validation.material()
    # An item that lost its only event is in no list of known items, so that event cannot tell settings apart.
    if np.count_nonzero(material.by_item.counts[validation.on_known.indices]) < _FEWEST_EVENTS:
        return Tuned(start, notes=("Too few events to validate on, so the settings are the defaults.",))
    search, bare = (_Search(validation, m, given, run) for m in (material, material.without_features()))
    quick = replace(start, factors=min(start.factors, 128 if events <= _SMALL else 64), epochs=min(start.epochs, 3))
    order = "penalty", "rarity", "prominence", "confidence"

    has_features, gain, helpful = bool(len(material.prior.features.data)), 0.0, False
    if has_features and start.feature_weight:
        best = search.climb(quick, *order, "feature_weight", "penalty")
        known, *new = (scores.mean() for scores in search.scores(best))
        gain = known / max(bare.scores(bare.climb(best, "penalty"))[0].mean(), 1e-9) - 1
        # Features that clearly place new items are no junk, so they get the benefit of the doubt.
        telling = (
            new and new[0] > 3 * quality(validation.at_random(validation.like_new, _LIST), validation.on_new).mean()
        )
        helpful = "feature_weight" in given or gain > (-_FEATURE_MARGIN if telling else _FEATURE_MARGIN)
    if not helpful:
        # The very search that data without features gets, so that useless ones change nothing.
        best = replace(bare.climb(quick, *order, "penalty"), feature_weight=0)

    most = min(512, int(_LARGEST_VECTORS / rows)) if events <= _SMALL else start.factors
    assembly = search.widen(replace(best, factors=start.factors, epochs=start.epochs), most)
    blend = Blend.of(start.blend) if "blend" in given else _learn_blend(validation, assembly)
    settings = replace(assembly.settings, blend=tuple(blend.weights.tolist()))
    if not has_features:
        # Items that arrive later have nothing that the model has met, whatever this is.
        settings = replace(settings, feature_weight=start.feature_weight)
    return Tuned(settings, *_report(validation, assembly, blend, gain if has_features else None))


def _learn_blend(validation: Validation, assembly: Assembly) -> Blend:
    blend = Blend.of(None)
    for _ in range(2):  # The second round meets the rivals that the first one promoted.
        blend = validation.contest(assembly, blend).learn(blend)
    return blend.scaling_new(_new_item_scale(validation, assembly, blend))


def _new_item_scale(validation: Validation, assembly: Assembly, blend: Blend) -> float:
    """What puts new items on the known ones' scale, given that an item with no event may be new or merely unwanted."""
    groups = assembly.known, validation.made_new, ~assembly.known & ~validation.made_new
    known, new, unwanted = validation.lists(assembly, blend, groups)
    if not (new.scores > 0).any():  # Their only features were the tags that came with their events.
        return 1
    due = _NEW_ITEMS_DUE * len(validation.on_new.data) / len(validation.wanted.data)

    def share(factor: float) -> float:
        return float(validation.made_new[known.merged(new, factor).items].mean())

    # Promising items with no event, for each promising known one. So many are a long tail rather than arrivals.
    promising = groups[2][new.merged(unwanted, 1).items].mean()
    doubt = 2 * (promising * groups[1].sum() > _LONG_TAIL * (1 - promising) * groups[0].sum())

    def worth(factor: float) -> float:
        cases = (unwanted, validation.on_known), (new, validation.wanted)
        if_unwanted, if_new = (quality(known.merged(items, factor), wanted).mean() for items, wanted in cases)
        return float(doubt * if_unwanted + if_new)

    most = min((factor for factor in _NEW_ITEM_SCALES if share(factor) >= due), default=1)
    return float(max((factor for factor in _NEW_ITEM_SCALES[::-1] if factor <= most), key=worth))


def _report(
    validation: Validation, assembly: Assembly, blend: Blend, gain: float | None
) -> tuple[dict[str, float], tuple[str, ...]]:
    known, lists = validation.lists(assembly, blend, [assembly.known, validation.like_new])
    ours = float(quality(known, validation.on_known).mean())
    popular = float(quality(validation.popular(), validation.on_known).mean())
    figures = {"ndcg": ours, "popular_ndcg": popular}
    notes = [f"Validation NDCG@10: {ours:.4f}, against {popular:.4f} for the most popular items."]
    if gain is not None:
        figures["feature_gain"] = gain
        if assembly.settings.feature_weight:
            notes.append(
                f"Features added {gain:.1%} on known items."
                if gain > 0
                else "Features made no clear difference on known items."
            )
        else:
            notes.append("Features did not help on known items, so they are used for new items only.")
        if len(validation.on_new.data) and (lists.scores > 0).any():
            figures["new_item_ndcg"] = float(quality(lists, validation.on_new).mean())
            notes.append(f"Among new items alone, from their features: {figures['new_item_ndcg']:.4f}.")
    return figures, tuple(notes)
