"""The top k of many short texts that hold some patterns, with no index but the texts themselves.

A kernel scans 64 bytes at a time. Once it has k lines it leaps over those too light to count, so neither a rare word
nor a common one costs more than one pass at the speed of memory.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic
from numpy.typing import NDArray

from featrec.core.jit import inline, kernel
from featrec.core.simd import prefetch
from featrec.core.sparse import Floats, Ints, Offsets, offsets
from featrec.scoring.topk import sink, sort_heap

Bytes = NDArray[np.uint8]

_STEP = 64


class Lines(NamedTuple):
    """Texts laid end to end, as UTF-8. The bytes go on for a step past the last."""

    starts: Offsets
    data: Bytes
    alphabet: frozenset[str]
    """Words are seldom worth looking for among numeric ids."""

    @classmethod
    def of(cls, texts: Sequence[str]) -> Lines:
        encoded = [text.encode(errors="surrogatepass") for text in texts]
        starts = offsets(np.fromiter(map(len, encoded), np.int64, len(encoded)))
        return cls(starts, np.frombuffer(b"".join([*encoded, bytes(_STEP)]), np.uint8), frozenset("".join(texts)))

    def heaviest(self, patterns: Sequence[str], weights: Floats, k: int) -> Ints:
        """Up to k lines that hold every pattern and weigh more than -inf: the heaviest first, and ties in order.

        There is at least one pattern, none is empty, and each line ends in something that no pattern holds.
        """
        top = np.full(min(k, len(weights)), -1, np.int32)
        if len(top) and (sought := Lines.of(patterns)).alphabet <= self.alphabet:
            _scan(*self[:2], *sought[:2], weights, top, np.full(len(top), -np.inf, np.float32))
        return top[top >= 0]


def _equal_bytes(_: Any, array: Any, position: Any, value: Any) -> Any:
    """A bit for each of the 64 bytes from `position` on, set where it is `value`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, lanes = ir.VectorType(ir.IntType(8), _STEP), ir.VectorType(ir.IntType(32), _STEP)
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        run = builder.load(builder.bitcast(builder.gep(data, [args[1]]), vector.as_pointer()), align=1)
        one = builder.insert_element(vector(ir.Undefined), args[2], ir.IntType(32)(0))
        equal = builder.icmp_unsigned("==", run, builder.shuffle_vector(one, one, lanes(None)))
        return builder.bitcast(equal, ir.IntType(_STEP))

    return types.uint64(array, types.intp, types.uint8), build


equal_bytes = intrinsic(_equal_bytes)


@inline
def _find(data: Bytes, start: int, stop: int, pattern: Bytes) -> int:
    """Where the pattern first lies within data[start:stop], or -1. Three of its bytes rule out most places."""
    last, middle = len(pattern) - 1, len(pattern) // 2
    for at in range(start, stop - last, _STEP):
        prefetch(data, at + 2048)
        maybe = equal_bytes(data, at, pattern[0]) & equal_bytes(data, at + last, pattern[last])
        maybe &= equal_bytes(data, at + middle, pattern[middle])
        while maybe:
            place, same = at + int(np.int64(trailing_zeros(maybe))), 1
            if place + last >= stop:
                return -1
            while same < last and data[place + same] == pattern[same]:
                same += 1
            if same >= last:
                return place
            maybe &= maybe - np.uint64(1)
    return -1


@inline
def _line_at(starts: Offsets, line: int, place: int) -> int:
    """The line, from this one on, that holds a byte. It is often near, so the steps double and then halve."""
    step = 1
    while line + step < len(starts) and starts[line + step] <= place:
        line, step = line + step, 2 * step
    while step > 1:
        step //= 2
        if line + step < len(starts) and starts[line + step] <= place:
            line += step
    return line


@kernel
def _scan(
    starts: Offsets, data: Bytes, bounds: Offsets, patterns: Bytes, weights: Floats, top: Ints, best: Floats
) -> None:
    """Each pattern in turn moves on to the next line that holds it, until all agree."""
    line = turn = held = 0
    while True:
        while line < len(weights) and not weights[line] > best[0]:
            line, held = line + 1, 0
        place = _find(data, starts[line], starts[-1], patterns[bounds[turn] : bounds[turn + 1]])
        if place < 0:
            break
        turn, held = (turn + 1) % (len(bounds) - 1), held + 1
        if place >= starts[line + 1]:
            line, held = _line_at(starts, line, place), 1
        if held == len(bounds) - 1:
            if weights[line] > best[0]:
                sink(top, best, len(top), line, weights[line])
            line, held = line + 1, 0
    sort_heap(top, best)
