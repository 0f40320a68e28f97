"""Choose one setting on about a tenth of the training ratings: half of them scattered, half of them whole items."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from featrec.interactions import Interactions
from featrec.models.base import Head, Run

_HELD_OUT = 0.05
_MIN_RATINGS = 500


def choose(
    name: str, ladder: Sequence[float], train: Callable[[Interactions, float], Head], data: Interactions, run: Run
) -> tuple[float, tuple[str, ...]]:
    """The value with the lowest held-out RMSE, and a note for the report.

    The search starts in the middle of `ladder` and moves while it gains. With too few ratings to tell, it stays there.
    """
    best = len(ladder) // 2
    data = Interactions(data.histories.rated(), data.catalogue, data.fields)
    pairs = len(data.histories.events.data)
    if pairs < _MIN_RATINGS:
        return ladder[best], ()
    rng = np.random.default_rng(run.seed)
    held = (rng.random(pairs) < _HELD_OUT) | (rng.random(data.n_items) < _HELD_OUT)[data.histories.events.indices]
    if held.all():
        return ladder[best], ()
    rest, truth = data.keep(~held), data.histories.keep(held).rating_matrix()

    @cache
    def error(rung: int) -> float:
        head = train(rest, ladder[rung])
        catalogue = head.catalogue()
        scores = catalogue.pair_scores(head.users(rest.histories, catalogue, np.arange(data.n_users)), truth)
        return float(np.sqrt(np.mean((scores - truth.data) ** 2, dtype=np.float64)))

    for step in (1, -1):
        while 0 <= best + step < len(ladder) and error(best + step) < error(best):
            best += step
    return ladder[best], (f"Chose {name}={ladder[best]:g}, with RMSE {error(best):.4f} on held-out training ratings.",)


def scaled(ladder: Sequence[float], data: Interactions, power: int) -> list[float]:
    """The ladder for a penalty that grows as this power of the ratings' size, in round and valid numbers."""
    size = np.sqrt(np.mean(data.histories.rating_matrix().data.astype(np.float64) ** 2))
    return [float(f"{np.clip(rung * size**power, 1e-6, 1e9):.2g}") for rung in ladder]
