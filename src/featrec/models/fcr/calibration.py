"""Fit the blend on the validation folds, and put new items on the known ones' scale."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import geometric_mean

import numpy as np

from featrec.core.sparse import Floats
from featrec.models.fcr.blend import Blend
from featrec.models.fcr.ease import Ease
from featrec.models.fcr.lookalikes import Lookalikes
from featrec.models.fcr.model import FittedTerms
from featrec.models.fcr.softmax import minimize
from featrec.models.fcr.validation import Fold, quality

# Validation hides all of a new item's events and few of a known one's, so at face value it favours new items.
# They get at most this much of their share of the held-out events, as places in the top ten.
_NEW_ITEMS_DUE = 0.5
_LONG_TAIL = 0.75
_NEW_ITEM_SCALES = np.exp(np.arange(-1.5, 1.5, 0.1))
_MOST_TRUST = 2 / 3
"""The rest of the way to the softmax's weights adds more of the folds' noise than of their signal."""
_LINKS, _LINKS_ON_ALL = (Ease.name, Lookalikes.name), 1.5
"""Learned links gain more than the other terms do from the events that validation holds out."""


def learn_blend(fits: Sequence[tuple[Fold, FittedTerms]]) -> Blend:
    """The softmax is not NDCG, and can lose by it. So the default gives way only as far as NDCG clearly rises."""
    default = fits[0][1].default_blend
    losses = [fold.loss(terms, default) for fold, terms in fits]
    learned = minimize(losses, default)
    rises = np.concatenate([loss.dcg(learned) - loss.dcg(default) for loss in losses])
    of_known = np.concatenate([loss.known[loss.items[:, 0]] for loss in losses])
    blend = default.towards(learned, _trust(rises[of_known]), _trust(rises[~of_known]))
    gains = {name: gain.times(_LINKS_ON_ALL) if name in _LINKS else gain for name, gain in blend.gains.items()}
    blend = replace(blend, gains=gains)
    return blend.scaling_new(geometric_mean(_new_item_scale(*fit, blend) for fit in fits))


def _trust(rises: Floats) -> float:
    """From none to the most, as their mean goes from half a standard error to two and a half."""
    return _MOST_TRUST * float(np.clip((rises.sum() / np.sqrt(rises @ rises + 1e-30) - 0.5) / 2, 0, 1))


def _new_item_scale(fold: Fold, terms: FittedTerms, blend: Blend) -> float:
    """What puts new items on the known ones' scale, given that an item with no event may be new or merely unwanted."""
    groups = terms.known, fold.made_new, ~terms.known & ~fold.made_new
    known, new, unwanted = fold.lists(terms, blend, groups)
    if not (new.scores > 0).any():  # Their only features were the tags that came with their events.
        return 1
    due = _NEW_ITEMS_DUE * len(fold.on_new.data) / len(fold.wanted.data)

    def share(factor: float) -> float:
        return float(fold.made_new[known.merged(new, factor).items].mean())

    # Promising items with no event, for each promising known one. So many are a long tail rather than arrivals.
    promising = groups[2][new.merged(unwanted, 1).items].mean()
    doubt = 1 + (promising * groups[1].sum() > _LONG_TAIL * (1 - promising) * groups[0].sum())

    def worth(factor: float) -> float:
        cases = (unwanted, fold.on_known), (new, fold.wanted)
        if_unwanted, if_new = (quality(known.merged(items, factor), wanted).mean() for items, wanted in cases)
        return float(doubt * if_unwanted + if_new)

    most = min((factor for factor in _NEW_ITEM_SCALES if share(factor) >= due), default=1)
    return float(max((factor for factor in _NEW_ITEM_SCALES[::-1] if factor <= most), key=worth))
