"""Users' best items, without an exact score for every item.

The items are first scored with one byte a number, which is a quarter as much to read and to multiply, and has a known
bound on its error. That pass keeps one peak for each strip of items. Only the strips whose peak could make the list
are looked at again, and only their best items get an exact score: the list is the same, bit for bit.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from featrec.core.jit import inline, kernel
from featrec.core.simd import (
    LANES,
    above,
    add,
    add_quads,
    as_floats,
    first,
    fma,
    is_wide,
    larger,
    largest,
    largest_weight,
    load,
    mul,
    prefetch,
    splat,
    splat_whole,
    store,
    zeros,
)
from featrec.core.sparse import Floats, Ints, Mask, floats
from featrec.scoring.topk import level_below, n_groups, sink, sort_heap

STRIP = 4 * LANES
_ZERO = 128
"""An item's codes are stored unsigned, as the processor's instruction takes them."""
_ROUNDING = 2.0**-21
"""Several times what one step of a float32 sum can lose."""
_SHORTEST = 1e-12
"""The scores of a shorter user could underflow, which the bounds do not allow for."""
_WORTHWHILE = 32
"""An exact score on its own costs as much as about this many in a run."""


class QuantizedItems(NamedTuple):
    """vectors[j] / units = steps[j] * codes[j] + r, where |r| <= slack and |steps[j] * codes[j]| <= sizes.

    With a user's u * units = scale * q + e for whole numbers q, Cauchy-Schwarz gives
    u . vectors[j] = scale * steps[j] * (q . codes[j]), give or take |u * units| * slack + |e| * sizes.
    """

    codes: NDArray[np.uint8]
    """strips x quads of dimensions x STRIP x 4, so that scoring reads memory straight through."""
    steps: Floats
    slack: Floats
    """One for each strip, as with `sizes`. It also covers the rounding of float32 sums."""
    sizes: Floats
    units: Floats
    """The typical size of each dimension, so that small ones are drawn as finely as large ones."""

    @classmethod
    def of(cls, vectors: Floats) -> QuantizedItems:
        strips, quads = -(-len(vectors) // STRIP), -(-vectors.shape[1] // 4)
        typical = np.abs(vectors[:: len(vectors) // 1000 + 1]).mean(axis=0)
        quantized = cls(
            zeros(strips, quads, STRIP, 1).view(np.uint8),
            np.zeros(strips * STRIP, np.float32),
            np.zeros(strips, np.float32),
            np.zeros(strips, np.float32),
            floats(np.where(typical > 1e-12, typical, 1)),
        )
        _draw(vectors, *quantized)
        return quantized


@kernel
def _draw(
    vectors: Floats, codes: NDArray[np.uint8], steps: Floats, slack: Floats, sizes: Floats, units: Floats
) -> None:
    width = len(units)
    scaled = np.empty(width, np.float32)
    for j in range(len(vectors)):
        peak = squares = errors = np.float32(0)
        for d in range(width):
            scaled[d] = vectors[j, d] / units[d]
            peak = max(peak, abs(scaled[d]))
        steps[j] = step = np.float32(peak / 127 + 1e-18)
        for d in range(width):
            exact = scaled[d] / step
            scaled[d] = code = np.rint(exact)
            squares, errors = squares + code * code, errors + (exact - code) * (exact - code)
        for d in range(width):
            codes[j // STRIP, d // 4, j % STRIP, d % 4] = scaled[d] + _ZERO
        size, error = step * np.sqrt(squares), step * np.sqrt(errors)
        slack[j // STRIP] = max(slack[j // STRIP], error + (width + 8) * _ROUNDING * (size + error))
        sizes[j // STRIP] = max(sizes[j // STRIP], size)


@inline
def _round_user(user: Floats, units: Floats, rounded: NDArray[np.int8]) -> tuple[float, float, float, int]:
    """Fill in q. Give the scale, |u * units|, |e|, and the start of a sum that cancels `_ZERO`."""
    peak = squares = errors = 0.0
    for d in range(len(units)):
        peak = max(peak, abs(np.float64(user[d]) * units[d]))
    scale, total = peak / largest_weight(), 0
    for d in range(len(units) if peak else 0):
        exact = np.float64(user[d]) * units[d]
        rounded[d] = code = int(np.rint(exact / scale))
        squares, errors, total = squares + exact**2, errors + (exact - scale * code) ** 2, total + code
    return scale, np.sqrt(squares), np.sqrt(errors), -_ZERO * total


@inline
def _no_sums(start: Any) -> Any:
    """One user's sums for a strip."""
    return splat_whole(start), splat_whole(start), splat_whole(start), splat_whole(start)


@inline
def _add_quad(codes: NDArray[np.uint8], at: int, weights: Any, sums: Any) -> Any:
    return (
        add_quads(codes, at, weights, sums[0]),
        add_quads(codes, at + 4 * LANES, weights, sums[1]),
        add_quads(codes, at + 8 * LANES, weights, sums[2]),
        add_quads(codes, at + 12 * LANES, weights, sums[3]),
    )


@inline
def _sums(codes: NDArray[np.uint8], strip: int, weights: Ints, i: int, start: Any) -> Any:
    sums, quads = _no_sums(start), codes.shape[1]
    for quad in range(quads):
        sums = _add_quad(codes, (strip * quads + quad) * 4 * STRIP, weights[i, quad], sums)
    return sums


@inline
def _rough(sums: Any, scale: Any, steps: Floats, j: int, rest: Floats, i: int) -> Any:
    """The rough scores, less the baseline, of 16 items from j on."""
    return fma(mul(as_floats(sums), load(steps, j)), splat(scale), load(rest, i * rest.shape[1] + j))


@inline
def _peak(sums: Any, scale: Any, steps: Floats, strip: int, rest: Floats, i: int) -> Any:
    j = strip * STRIP
    a, b = _rough(sums[0], scale, steps, j, rest, i), _rough(sums[1], scale, steps, j + LANES, rest, i)
    c, d = _rough(sums[2], scale, steps, j + 2 * LANES, rest, i), _rough(sums[3], scale, steps, j + 3 * LANES, rest, i)
    for ahead in range(j + STRIP, j + 2 * STRIP, LANES):  # The rows are more streams than the processor follows.
        prefetch(rest, i * rest.shape[1] + ahead)
    return largest(larger(larger(a, b), larger(c, d)))


@inline
def _find_peaks(
    weights: Ints, starts: Ints, scales: Floats, codes: NDArray[np.uint8], steps: Floats, rest: Floats, peaks: Floats
) -> None:
    """The highest rough score of each user in each strip. With room, four users share a load of the codes."""
    fours, quads = len(weights) // 4 * 4 * is_wide(), codes.shape[1]
    for strip in range(len(codes)):
        for i in range(0, fours, 4):
            a, b, c, d = _no_sums(starts[i]), _no_sums(starts[i + 1]), _no_sums(starts[i + 2]), _no_sums(starts[i + 3])
            for quad in range(quads):
                at = (strip * quads + quad) * 4 * STRIP
                prefetch(codes, at + quads * 4 * STRIP + i % 16 * LANES)
                a, b = _add_quad(codes, at, weights[i, quad], a), _add_quad(codes, at, weights[i + 1, quad], b)
                c, d = _add_quad(codes, at, weights[i + 2, quad], c), _add_quad(codes, at, weights[i + 3, quad], d)
            peaks[i, strip] = _peak(a, scales[i], steps, strip, rest, i)
            peaks[i + 1, strip] = _peak(b, scales[i + 1], steps, strip, rest, i + 1)
            peaks[i + 2, strip] = _peak(c, scales[i + 2], steps, strip, rest, i + 2)
            peaks[i + 3, strip] = _peak(d, scales[i + 3], steps, strip, rest, i + 3)
        for i in range(fours, len(weights)):
            peaks[i, strip] = _peak(_sums(codes, strip, weights, i, starts[i]), scales[i], steps, strip, rest, i)


@inline
def _settle(user: Floats, baseline: Any, vectors: Floats, rest: Floats, among: Ints, top: Ints, best: Floats) -> None:
    """Make one user's list from the exact scores of a few items, which are ascending."""
    for c in range(len(among)):
        for d in range(0, len(user), LANES):
            prefetch(vectors, among[c] * len(user) + d)
    for place in range(len(top)):
        top[place], best[place] = -1, -np.inf
    for c in range(len(among)):
        j, dot = np.int64(among[c]), splat(baseline)
        for d in range(len(user)):  # The order and the rounding of `add_dense`.
            dot = fma(splat(user[d]), splat(vectors[j, d]), dot)
        score = first(add(splat(rest[j]), dot))
        if score > best[0]:
            sink(top, best, len(top), j, score)
    sort_heap(top, best)


@kernel
def screen(
    users: Floats,
    baselines: Floats,
    vectors: Floats,
    codes: NDArray[np.uint8],
    steps: Floats,
    slack: Floats,
    sizes: Floats,
    units: Floats,
    rest: Floats,
    items: Ints,
    best: Floats,
) -> Mask:
    """Fill `items` and `best` as `add_dense` onto `rest` and then `select` would, but leave `rest` as it is.

    `rest` is whole strips wide, and -inf past the last item. The result marks the users for whom too many items
    contend, whose lists are left to the caller.
    """
    n, k, strips = len(users), items.shape[1], len(codes)
    rounded = np.zeros((n, 4 * codes.shape[1]), np.int8)
    scales, starts, norms = np.empty(n, np.float32), np.empty(n, np.int32), np.empty((n, 2), np.float32)
    for i in range(n):
        scales[i], norms[i, 0], norms[i, 1], starts[i] = _round_user(users[i], units, rounded[i])
    weights, peaks = rounded.view(np.int32), np.empty((n, strips), np.float32)
    _find_peaks(weights, starts, scales, codes, steps, rest, peaks)

    low, reach = np.full((strips // LANES + 1) * LANES, -np.inf, np.float32), np.empty(strips, np.float32)
    room, rough = np.empty(n_groups(k), np.float32), np.empty(STRIP, np.float32)
    contenders, left = np.empty(strips * STRIP // _WORTHWHILE + STRIP, np.int32), np.zeros(n, np.bool_)
    for i in range(n):
        baseline, length, error = baselines[i], norms[i, 0], norms[i, 1]
        doubt = np.float32((len(units) + 8) * _ROUNDING) * abs(baseline)
        for strip in range(strips):
            sum_rounding = np.float32(_ROUNDING) * abs(peaks[i, strip])
            reach[strip] = length * slack[strip] + error * sizes[strip] + doubt + sum_rounding
            low[strip] = peaks[i, strip] - reach[strip]
        level = level_below(low, k, room)
        count = 0
        for strip in range(strips):
            floor = level - reach[strip]
            if peaks[i, strip] > floor and count < len(contenders) - STRIP:
                for quarter, sums in enumerate(_sums(codes, strip, weights, i, starts[i])):
                    at = strip * STRIP + quarter * LANES
                    found = _rough(sums, scales[i], steps, at, rest, i)
                    if above(found, splat(floor)):
                        store(rough, 0, found)
                        for lane in range(LANES):
                            contenders[count] = at + lane
                            count += rough[lane] > floor
        left[i] = count >= len(contenders) - STRIP or 0 < length < _SHORTEST
        if not left[i]:
            _settle(users[i], baseline, vectors, rest[i], contenders[:count], items[i], best[i])
    return left
