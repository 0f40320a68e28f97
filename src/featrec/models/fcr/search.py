"""Hyperparameter search: coordinate ascent on fixed grids, by cross-validated NDCG on known and on new items.

Near the defaults, most changes in NDCG are noise, and following them ends lower. So a step must be significant.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from featrec.core.progress import silent
from featrec.models.base import Run
from featrec.models.fcr.model import FittedTerms
from featrec.models.fcr.settings import RankingSettings
from featrec.models.fcr.validation import Fold, quality
from featrec.scoring.metrics import PerUser

_GRIDS: dict[str, tuple[float, ...]] = {
    "penalty": (0.1, 0.4, 1, 2.2, 4, 6, 9, 14, 20, 30),
    "prominence": (0, 0.15, 0.3),
    "confidence": (1, 4, 15, 60),
    "link_features": (0, 0.4, 1),
    "link_penalty": (5, 20, 60),
}
_LEAST_GAIN, _ERRORS = 0.003, 1.5
_LIST = 50
"""A long list is a steadier guide than the top ten."""


class Change(NamedTuple):
    """A relative change in NDCG, with its standard error over users."""

    mean: float
    error: float

    @property
    def is_promising(self) -> bool:
        return self.mean > _LEAST_GAIN + self.error / 2

    @property
    def is_gain(self) -> bool:
        return self.mean > _LEAST_GAIN + _ERRORS * self.error


class Search:
    def __init__(self, folds: Sequence[Fold], given: Collection[str], run: Run) -> None:
        self._folds, self._given, self._run, self._fits = folds, given, run, 0
        self._fit, self._scores = lru_cache(2 * len(folds))(self._fit_anew), cache(self._score_anew)

    def fits(self, settings: RankingSettings) -> list[tuple[Fold, FittedTerms]]:
        return [(fold, self._fit(settings, fold)) for fold in self._folds]

    def _fit_anew(self, settings: RankingSettings, fold: Fold) -> FittedTerms:
        self._run.progress("Choosing settings", self._fits, 0)
        self._fits += 1
        return FittedTerms(fold.data, settings, replace(self._run, progress=silent))

    def _score_anew(self, settings: RankingSettings, fold: Fold) -> tuple[PerUser, PerUser]:
        """Among the known items, and among the new ones."""
        terms = self._fit(settings, fold)
        known, new = fold.lists(terms, terms.default_blend, [terms.known, fold.like_new], _LIST)
        return quality(known, fold.on_known), quality(new, fold.on_new) * (new.scores > 0).any()

    def change(self, old: RankingSettings, new: RankingSettings, groups: int = 1, patient: bool = True) -> Change:
        """On known items, plus, with two `groups`, on new ones. Unless `patient`, it stops once it shows no promise."""
        pairs = []
        for fold in self._folds:
            pairs.append((self._scores(old, fold), self._scores(new, fold)))
            before, after = ([np.concatenate(group) for group in zip(*side)] for side in zip(*pairs))  # noqa: B905
            # Each group counts by its relative change, unless it scores so low that this would be noise.
            changes = [
                (b - a) / max(a.mean(), before[0].mean(), 1e-9)
                for a, b in zip(before[:groups], after, strict=False)
                if len(a)
            ]
            found = Change(float(sum(c.mean() for c in changes)), math.sqrt(sum(c.var() / len(c) for c in changes)))
            if not patient and not found.is_promising:
                break
        return found

    def places_new_items(self, settings: RankingSettings) -> bool:
        """Three times as well as chance, which junk features do not."""
        ours = sum(self._scores(settings, fold)[1].sum() for fold in self._folds)
        chance = sum(quality(fold.at_random(fold.like_new, _LIST), fold.on_new).sum() for fold in self._folds)
        return bool(ours > 3 * chance)

    def climb(self, best: RankingSettings, *names: str) -> RankingSettings:
        groups = 2 if best.feature_weight else 1
        for name in (name for name in names if name not in self._given):
            start = getattr(best, name)
            above = [value for value in _GRIDS[name] if value > start]
            below = [value for value in reversed(_GRIDS[name]) if value < start]
            for direction in (above, below):
                for value in direction:
                    trial = replace(best, **{name: value})  # type: ignore[arg-type]
                    if (change := self.change(best, trial, groups, patient=False)).is_gain:
                        best = trial
                    elif not change.is_promising:
                        break
                if getattr(best, name) != start:
                    break
        return best
