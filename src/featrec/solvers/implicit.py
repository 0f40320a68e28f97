"""Weighted least squares over all user-item pairs, with features on either side.

    minimize  sum over i, j of c_ij (p_ij - u_i . v_j)^2  +  the penalties of the two sides

Where there is an event, p_ij is 1 and c_ij its confidence; elsewhere they are 0 and 1. An event too faint to reach a
confidence of 1 lowers p_ij instead, so it fades into the background. Users and items with no event are left out of
the sum, or the model would learn that new means unwanted.

The loss does not change when both sides are rotated together. So before each half-step they are turned to where the
fixed side's Gram matrix is diagonal: the sum over all pairs then costs one multiplication per factor, and the same
diagonal is a good preconditioner.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from featrec.solvers.implicit_kernels import solve_features, solve_rows
from featrec.solvers.simd import LANES, padded, zeros
from featrec.solvers.workers import Rows, Workers, spans
from featrec.sparse import Csr, Floats, floats

_ROW_STEPS = 2
_FEATURE_STEPS = 4
_FOLD_STEPS = 12
_BLOCK_ROWS = 2048
# Events hold a vector harder in their own directions than on average; without this the feature step overshoots.
_DAMPING = 4


@dataclass(frozen=True)
class Prior:
    """Features that a side's vectors are drawn towards. Rows with no event must have none."""

    features: Csr

    @cached_property
    def by_feature(self) -> Csr:
        return self.features.transpose()


class Side:
    """The users or the items while they are fitted.

    They cost  penalties_j |v_j - sum over t of x_jt f_t|^2 + feature_penalty |f_t|^2.  An event's confidence is its
    value times the `trust` of its user and of its item.
    """

    def __init__(
        self,
        events: Rows,
        factors: int,
        trust: Floats,
        penalties: Floats,
        prior: Prior | None = None,
        feature_penalty: float = 0,
    ) -> None:
        height, width = events.shape[0], padded(factors)
        self.events, self.factors, self.trust, self.penalties = events, factors, floats(trust), floats(penalties)
        self.prior, self.feature_penalty = prior, feature_penalty
        self.vectors = zeros(height, width)
        self.feature_vectors = zeros(prior.features.width if prior else 0, width)
        self.from_features = zeros(height, width if prior else 0)
        self.stiffness = np.ones(height, np.float32)

    def randomize(self, seed: int) -> None:
        active = np.flatnonzero(self.events.counts)
        noise = np.random.default_rng(seed).random((len(active), self.factors), np.float32)
        self.vectors[active, : self.factors] = (noise - 0.5) * np.float32(0.1)

    def face(self, fixed: Side, workers: Workers) -> Floats:
        """Turn both sides so that the fixed one's Gram matrix is diagonal, and return that diagonal."""
        gram, basis = _diagonalize(fixed.vectors, self.factors, workers)

        def turn(block: Floats) -> None:
            block[:] = block @ basis

        arrays = [array for side in (self, fixed) for array in (side.vectors, side.feature_vectors, side.from_features)]
        workers.map(turn, [block for array in arrays if array.size for block in _blocks(array)])
        return gram

    def solve_vectors(self, fixed: Side, gram: Floats, steps: int = _ROW_STEPS) -> None:
        state = self.vectors, self.trust, self.penalties, self.from_features, self.stiffness
        self.events.apply(solve_rows, (fixed.vectors, fixed.trust, gram, steps), state)

    def solve_features(self, gram: Floats, workers: Workers, steps: int = _FEATURE_STEPS) -> None:
        if (prior := self.prior) is None:
            return
        penalties = np.float32(self.feature_penalty), self.penalties
        given = prior.features, prior.by_feature, *penalties, self.stiffness * _DAMPING, gram, steps
        state = self.feature_vectors, self.vectors, self.from_features
        workers.map(lambda column: solve_features(*given, column, *state), range(0, len(gram), LANES))

    def improve(self, fixed: Side, workers: Workers) -> Floats:
        """One half-step of alternating least squares. Returns the fixed side's Gram diagonal."""
        gram = self.face(fixed, workers)
        self.solve_vectors(fixed, gram)
        self.solve_features(gram, workers)
        return gram

    def regress(self, prior: Prior, penalty: float, workers: Workers) -> tuple[Floats, Floats]:
        """F and X F from a ridge regression of the vectors, as they are, on features."""
        rigid = Side(self.events, self.factors, self.trust, self.penalties, prior, penalty)
        rigid.vectors[:], rigid.stiffness[:] = self.vectors, 1e9
        rigid.solve_features(np.ones(self.vectors.shape[1], np.float32), workers, 2 * _FEATURE_STEPS)
        return rigid.feature_vectors, rigid.from_features


def fold_in(
    events: Csr, fixed: Floats, fixed_trust: Floats, gram: Floats, trust: Floats, penalties: Floats, priors: Floats
) -> Floats:
    """Vectors for new rows of a fitted side, given the other side's rows that they touch and its Gram diagonal."""
    factors, wide = fixed.shape[1], [zeros(len(rows), len(gram)) for rows in (fixed, priors, priors)]
    others, centres, vectors = wide
    others[:, :factors], centres[:, :factors], vectors[:, :factors] = fixed, priors, priors
    state = vectors, floats(trust), floats(penalties), centres, np.ones(events.height, np.float32)
    solve_rows(events, others, floats(fixed_trust), gram, _FOLD_STEPS, *state)
    return vectors[:, :factors]


def _diagonalize(vectors: Floats, factors: int, workers: Workers) -> tuple[Floats, Floats]:
    """The Gram matrix's eigenvalues, largest first, and eigenvectors. Padding columns stay where they are."""
    width = vectors.shape[1]
    gram = sum(workers.map(lambda block: block.T @ block, _blocks(vectors)), np.zeros((width, width)))
    values, basis = np.zeros(width, np.float32), np.eye(width, dtype=np.float32)
    found, directions = np.linalg.eigh(gram[:factors, :factors])
    values[:factors], basis[:factors, :factors] = np.maximum(found[::-1], 0), directions[:, ::-1]
    return values, basis


def _blocks(array: Floats) -> list[Floats]:
    return [array[start:stop] for start, stop in spans(len(array), max(_BLOCK_ROWS, len(array) // 64))]
