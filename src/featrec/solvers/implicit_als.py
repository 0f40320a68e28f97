"""Weighted least squares over all user-item pairs, with features on either side.

    minimize  sum over i, j of c_ij (p_ij - u_i . v_j)^2  +  the penalties of the two sides

Where there is an event, p_ij is its target and c_ij its confidence; elsewhere they are 0 and 1. An event below a
confidence of 1 lowers p_ij instead, so it fades into the background. Users and items with no event are left out of
the sum, or the model would learn that new means unwanted.

The loss does not change when both sides are rotated together. So before each half-step they are turned to where the
fixed side's Gram matrix is diagonal: the sum over all pairs then costs one multiplication per factor, and the same
diagonal is a good preconditioner.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy.linalg import eigh  # NumPy's would work in float64, and take half as long again.

from featrec.core.simd import LANES, padded, zeros
from featrec.core.sparse import Csr, Floats, Indices, Mask, floats
from featrec.core.threads import BLOCK_ROWS, Rows, Workers, spans
from featrec.solvers.implicit_als_kernels import solve_features, solve_rows

Block = slice | Indices

_ROW_STEPS = 2
_FEATURE_STEPS = 4
_FOLD_STEPS = 12
# Events hold a vector harder in their own directions than on average; without this the feature step overshoots.
_DAMPING = 4


class HalfStep(NamedTuple):
    """What `solve_rows` takes beside the fixed side's rows."""

    gram: Floats
    share: float
    steps: int


class RowState(NamedTuple):
    """What it takes of the rows that it solves."""

    vectors: Floats
    scales: Floats
    penalties: Floats
    priors: Floats
    stiffness: Floats


class Prior:
    """Features that a side's vectors are drawn towards: only those of rows with events.

    They are numbered afresh, the commonest first: those then share the cache, and a loop's length is easy to predict.
    """

    def __init__(self, features: Csr, active: Mask) -> None:
        by_feature = features.keep(np.repeat(active, features.counts)).transpose()
        counts = by_feature.counts
        self.columns = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        self.by_feature = by_feature.take(self.columns)
        self.features = self.by_feature.transpose()


class Side:
    """The users or the items while they are fitted.

    They cost  penalties_j |v_j - sum over t of x_jt f_t|^2 + feature_penalty |f_t|^2.  `scales` has two columns: an
    event's confidence is its value times its user's and its item's first, and its target the product of their second.
    """

    def __init__(
        self,
        events: Rows,
        factors: int,
        scales: Floats,
        penalties: Floats,
        prior: Prior | None = None,
        feature_penalty: float = 0,
    ) -> None:
        height, width = events.shape[0], padded(factors)
        self.events, self.factors, self.scales, self.penalties = events, factors, floats(scales), floats(penalties)
        self.prior, self.feature_penalty = prior, feature_penalty
        self.vectors = zeros(height, width)
        self.stiffness = np.ones(height, np.float32)
        self._active = _blocks(events.counts > 0)
        self._weights = zeros(prior.features.width if prior else 0, width)
        self._predicted = zeros(height, width if prior else 0)
        # F and X F are needed in this side's own half-step only, so they take two turns in one.
        self._turn_owed: Floats | None = None
        self._is_solved = False

    def randomize(self, seed: int) -> None:
        rng = np.random.default_rng(seed)
        for rows in self._active:
            noise = rng.random((len(self.scales[rows]), self.factors), np.float32)
            self.vectors[rows, : self.factors] = (noise - 0.5) * np.float32(0.1)

    def features(self, workers: Workers) -> tuple[Floats, Floats]:
        """F, for the prior's columns, and X F."""
        if self.prior and self._turn_owed is not None:
            every_feature = _blocks(np.ones(len(self._weights), np.bool_))
            _turn([(self._weights, every_feature), (self._predicted, self._active)], self._turn_owed, workers)
        self._turn_owed = None
        return self._weights, self._predicted

    def improve(self, fixed: Side, workers: Workers) -> Floats:
        """One half-step of alternating least squares. Returns the diagonal of the fixed side's Gram matrix."""
        if fixed._is_solved:
            gram, basis = fixed._diagonalize(workers)
            self._turn(basis, workers)
            fixed._turn(basis, workers)
        else:  # The Gram matrix of noise is near enough to diagonal for a start.
            gram = floats(np.einsum("ik,ik->k", fixed.vectors, fixed.vectors))
        self._solve_rows(fixed, HalfStep(gram, 1 / len(fixed.vectors), _ROW_STEPS), workers)
        self._solve_features(gram, _FEATURE_STEPS, workers)
        self._is_solved = True
        return gram

    def gather(self) -> Floats:
        """The vectors, once the fit is over. A side that keeps them elsewhere overrides this and the next four."""
        return self.vectors

    def _gram(self, workers: Workers) -> NDArray[np.float64]:
        def square(rows: Block) -> Floats:
            block = self.vectors[rows]
            return block.T @ block

        width, squares = self.vectors.shape[1], workers.map(square, self._active)
        return np.asarray(sum(squares, np.zeros((width, width))))

    def _turn(self, basis: Floats, workers: Workers) -> None:
        _turn([(self.vectors, self._active)], basis, workers)
        if self.prior and self._is_solved:
            self._turn_owed = basis if self._turn_owed is None else self._turn_owed @ basis

    def _solve_rows(self, fixed: Side, terms: HalfStep, workers: Workers) -> None:
        state = RowState(self.vectors, self.scales, self.penalties, self.features(workers)[1], self.stiffness)
        fixed._hold_for(self.events, terms, state)

    def _hold_for(self, events: Rows, terms: HalfStep, state: RowState) -> None:
        """Solve the other side's rows with this one fixed."""
        events.apply(solve_rows, (self.vectors, self.scales, *terms), state)

    def regress(self, prior: Prior, penalty: float, workers: Workers) -> tuple[Floats, Floats]:
        """F and X F from a ridge regression on features of the vectors, each divided by its target's scale."""
        rigid = Side(self.events, self.factors, self.scales, self.penalties, prior, penalty)
        rigid.stiffness[:] = 1e9
        workers.by_rows(lambda r: np.divide(self.vectors[r], self.scales[r, 1:], rigid.vectors[r]), len(self.vectors))
        rigid._solve_features(np.ones(self.vectors.shape[1], np.float32), 2 * _FEATURE_STEPS, workers)
        return rigid.features(workers)

    def _solve_features(self, gram: Floats, steps: int, workers: Workers) -> None:
        if prior := self.prior:
            terms = float(self.feature_penalty), self.penalties, self.stiffness * _DAMPING, gram, steps
            state = self._weights, self.vectors, self._predicted
            columns = range(0, len(gram), LANES)
            workers.map(lambda at: solve_features(prior.features, prior.by_feature, *terms, at, *state), columns)

    def _diagonalize(self, workers: Workers) -> tuple[Floats, Floats]:
        """The Gram matrix's eigenvalues, largest first, and eigenvectors. Padding columns stay where they are."""
        gram, width, size = self._gram(workers), self.vectors.shape[1], self.factors
        values, basis = np.zeros(width, np.float32), np.eye(width, dtype=np.float32)
        found, directions = eigh(floats(gram[:size, :size]), driver="evd", check_finite=False)
        # Smaller eigenvalues are lost in rounding. Taken for 0, they would let the vectors grow without bound.
        values[:size], basis[:size, :size] = np.maximum(found[::-1], 1e-6 * found[-1]), directions[:, ::-1]
        return values, basis


def fold_in(
    events: Csr, fixed: Floats, fixed_scales: Floats, gram: Floats, scales: Floats, penalties: Floats, priors: Floats
) -> Floats:
    """Vectors for new rows of a fitted side, given the other side's rows that they touch and its Gram diagonal."""
    factors, wide = fixed.shape[1], [zeros(len(rows), len(gram)) for rows in (fixed, priors, priors)]
    others, centres, vectors = wide
    others[:, :factors], centres[:, :factors], vectors[:, :factors] = fixed, priors, priors
    state = vectors, floats(scales), floats(penalties), centres, np.ones(events.height, np.float32)
    # `fixed` is only a part of its side, and no row's result may depend on which others are folded in with it.
    solve_rows(events, others, floats(fixed_scales), gram, 0.0, _FOLD_STEPS, *state)
    return vectors[:, :factors]


def _blocks(active: Mask) -> list[Block]:
    """The active rows in runs that fit the cache; as slices where no inactive row lies between."""
    rows = np.flatnonzero(active)
    runs = [rows[start:stop] for start, stop in spans(len(rows), BLOCK_ROWS)]
    return [slice(run[0], run[-1] + 1) if run[-1] - run[0] < len(run) else run for run in runs]


def _turn(parts: list[tuple[Floats, list[Block]]], basis: Floats, workers: Workers) -> None:
    def turn(part: tuple[Floats, Block]) -> None:
        vectors, rows = part
        vectors[rows] = vectors[rows] @ basis

    workers.map(turn, [(vectors, rows) for vectors, blocks in parts for rows in blocks])
