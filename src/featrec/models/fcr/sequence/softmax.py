"""Learn the terms' curves and gates by a softmax over the items near the top of each validation list."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy import optimize

from featrec.core.sparse import Floats, Mask, Offsets, floats, offsets

_ON_WEIGHTS, _ON_GATES = 3.0, 30.0
"""The L2 regularization towards the defaults."""
_STEEPEST_GATE = 1.5


class Lists(NamedTuple):
    """Candidates, with the lists laid end to end."""

    bases: dict[str, Floats]
    """For each term, weights x candidates."""
    chosen: Floats
    """The weight of each candidate that was chosen."""
    lengths: Offsets
    context: Floats
    """lists x context"""

    @classmethod
    def stack(cls, blocks: Sequence[Lists]) -> Lists:
        """A term that a block lacks is 0 there."""
        sizes = {name: len(basis) for block in blocks for name, basis in block.bases.items()}
        bases = {
            name: np.hstack([b.bases.get(name, np.zeros((size, len(b.chosen)), np.float32)) for b in blocks])
            for name, size in sizes.items()
        }
        _, *columns = zip(*blocks, strict=True)
        return cls(bases, *map(np.concatenate, columns))


class Parameters(NamedTuple):
    weights: Floats
    gate: Floats


Table = dict[str, Parameters]


def loss(lists: Lists, table: Table) -> tuple[float, Table]:
    """-sum of chosen * log(softmax), and its gradient. Only the terms in the table count."""
    starts, lengths = offsets(lists.lengths)[:-1], lists.lengths
    gains = {name: np.exp(lists.context @ gate).repeat(lengths) for name, (_, gate) in table.items()}
    terms = {name: weights @ lists.bases[name] * gains[name] for name, (weights, _) in table.items()}
    scores = np.sum(list(terms.values()), axis=0)
    scores -= np.maximum.reduceat(scores, starts).repeat(lengths)
    odds = np.exp(scores)
    sums, chosen = np.add.reduceat(odds, starts), np.add.reduceat(lists.chosen, starts)
    slope = floats(odds * (chosen / sums).repeat(lengths) - lists.chosen)
    gradient = {
        name: Parameters(
            lists.bases[name] @ (slope * gains[name]), np.add.reduceat(term * slope, starts) @ lists.context
        )
        for name, term in terms.items()
    }
    value = (chosen * np.log(sums)).sum(dtype=np.float64) - (lists.chosen * scores).sum(dtype=np.float64)
    return float(value), gradient


def minimize(lists: Lists, start: Table, default: Table, lowest: dict[str, float], steps: int) -> Table:
    """`lowest` bounds each term's weights."""

    def flat(table: Table) -> NDArray[np.float64]:
        return np.concatenate([part for name in start for part in table[name]], dtype=np.float64)

    def filled(weights: dict[str, float], gate: float) -> NDArray[np.float64]:
        return flat({name: Parameters(0 * w + weights[name], 0 * g + gate) for name, (w, g) in start.items()})

    def table_of(values: NDArray[np.float64]) -> Table:
        parts = iter(np.split(floats(values), np.cumsum([len(part) for pair in start.values() for part in pair])))
        return {name: Parameters(next(parts), next(parts)) for name in start}

    centre, strengths = flat(default), filled(dict.fromkeys(start, _ON_WEIGHTS), _ON_GATES)

    def objective(values: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        value, gradient = loss(lists, table_of(values))
        pull = strengths * (values - centre)
        return value + float(pull @ (values - centre)) / 2, flat(gradient) + pull

    bounds = optimize.Bounds(filled(lowest, -_STEEPEST_GATE), filled(dict.fromkeys(start, 50), _STEEPEST_GATE))
    found = optimize.minimize(objective, flat(start), jac=True, bounds=bounds, options={"maxiter": steps})
    return table_of(found.x.round(3) + 0.0)


def weigh_hits(hits: Mask, wanted: Offsets) -> Floats:
    """lists x candidates. As in NDCG@10, a hit counts for less when its list has many items to find."""
    ideal = np.cumsum(1 / np.log2(np.arange(2, 12)))[wanted.clip(1, 10) - 1]
    return floats(hits / (ideal * np.maximum(hits.sum(axis=1) / 10, 1))[:, None])
