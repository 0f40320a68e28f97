"""Sixteen float32 lanes as one Numba value.

The hot loops here are 16 to 256 numbers long, too short for the compiler's own vectorizer to pay. These few
operations map to LLVM's portable vector type, which becomes AVX-512, AVX2 or NEON as the machine allows.
Positions count elements from the start of a C-contiguous array, and are not checked.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from featrec.core.jit import inline, kernel
from featrec.core.sparse import Floats

LANES = 16
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_VECTOR, _WHOLE = ir.VectorType(_FLOAT, LANES), ir.VectorType(_INT, LANES)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, whole: bool) -> None:
        super().__init__(name="WholeLanes" if whole else "Lanes")
        self.whole = whole


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _WHOLE if numba_type.whole else _VECTOR)


_lanes, _whole_lanes = _Lanes(False), _Lanes(True)


def padded(width: int) -> int:
    """The next whole number of vectors' worth of columns."""
    return -(-width // LANES) * LANES


def zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line, so that no load straddles two."""
    size = math.prod(shape)
    buffer = np.zeros(size + LANES, np.float32)
    start = -buffer.ctypes.data % 64 // 4
    return buffer[start : start + size].reshape(shape)


@kernel
def scratch(height: int, width: int) -> Floats:
    """For a kernel's own use: like `zeros`, but not cleared."""
    buffer = np.empty(height * width + LANES, np.float32)
    start = -np.int64(buffer.ctypes.data) % 64 // 4
    return buffer[start : start + height * width].reshape(height, width)


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: Any = _VECTOR) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), vector.as_pointer())


def _call(builder: Any, name: str, result: Any, args: Any, **options: Any) -> Any:
    declared = cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, [a.type for a in args]), name)
    return builder.call(declared, args, **options)


def _load(_: Any, array: Any, position: Any) -> Any:
    """The 16 numbers from `position` on."""
    return _lanes(array, types.intp), lambda c, b, s, args: b.load(_address(c, b, s, args), align=4)


def _store(_: Any, array: Any, position: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(array, types.intp, _lanes), build


def _prefetch(_: Any, array: Any, position: Any) -> Any:
    """Start fetching a cache line that will be read soon. A position outside the array is harmless."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, _INT(0), _INT(3), _INT(1)])

    return types.void(array, types.intp), build


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, LANES)(ir.Undefined), value, _INT(0))
    return builder.shuffle_vector(first, first, _WHOLE(None))


def _splat(_: Any, value: Any) -> Any:
    """One number in every lane."""
    return _lanes(types.float32), lambda _c, builder, _s, args: _spread(builder, args[0])


def _fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c"""
    return _lanes(a, b, c), lambda _c, builder, _s, args: _call(builder, "llvm.fmuladd.v16f32", _VECTOR, args)


def _add(_: Any, a: Any, b: Any) -> Any:
    """a + b, rounded as written: a flag of its own keeps Numba from allowing the sum to be reordered."""
    return _lanes(a, b), lambda _c, builder, _s, args: builder.fadd(*args, flags=("nsz",))


def _mul(_: Any, a: Any, b: Any) -> Any:
    return _lanes(a, b), lambda _c, builder, _s, args: builder.fmul(*args)


def _div(_: Any, a: Any, b: Any) -> Any:
    return _lanes(a, b), lambda _c, builder, _s, args: builder.fdiv(*args)


def _larger(_: Any, a: Any, b: Any) -> Any:
    return _lanes(a, b), lambda _c, builder, _s, args: builder.select(builder.fcmp_ordered(">", *args), *args)


def _first(_: Any, value: Any) -> Any:
    return types.float32(value), lambda _c, builder, _s, args: builder.extract_element(args[0], _INT(0))


def _total(_: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "llvm.vector.reduce.fadd.v16f32", _FLOAT, [_FLOAT(-0.0), *args], fastmath=("reassoc",))

    return types.float32(value), build


def _above(_: Any, a: Any, b: Any) -> Any:
    """In how many lanes a > b."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *args), ir.IntType(LANES))
        return builder.ctpop(builder.zext(bits, ir.IntType(64)))

    return types.int64(a, b), build


def _largest(_: Any, value: Any) -> Any:
    """The largest of the lanes, of which none is NaN."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "llvm.vector.reduce.fmax.v16f32", _FLOAT, args, fastmath=("nnan",))

    return types.float32(value), build


def _splat_whole(_: Any, value: Any) -> Any:
    """One int32 in every lane, for `add_quads`."""
    return _whole_lanes(types.int32), lambda _c, builder, _s, args: _spread(builder, args[0])


def _has(context: Any, feature: str) -> bool:
    return f"+{feature}" in context.codegen().magic_tuple()[2].split(",")


def _is_wide(_: Any) -> Any:
    """Whether 16 lanes fit one register, of which there are 32. If not, a loop has room for half as many sums."""
    return types.boolean(), lambda context, *_: ir.IntType(1)(_has(context, "avx512vnni"))


def _add_quads(_: Any, array: Any, position: Any, weights: Any, sums: Any) -> Any:
    """Add to each sum the dot product of the next four uint8 numbers with the four int8 that `weights` holds."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        codes = builder.load(_address(context, builder, signature, args, _WHOLE), align=1)
        weights, sums = _spread(builder, args[2]), args[3]
        if _has(context, "avx512vnni"):  # LLVM does not find these instructions by itself.
            return _call(builder, "llvm.x86.avx512.vpdpbusd.512", _WHOLE, [sums, codes, weights])
        if _has(context, "avx2"):
            halves = (_avx2_quads(builder, codes, weights, start) for start in (0, LANES // 2))
            return builder.add(builder.shuffle_vector(*halves, _WHOLE([*range(LANES)])), sums)
        half, wide = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (16, 32))
        codes, weights, byte = builder.bitcast(codes, half), builder.bitcast(weights, half), half([8] * 2 * LANES)
        for a, b in (codes, weights), (builder.shl(codes, byte), builder.shl(weights, byte)):
            both = builder.mul(builder.sext(builder.lshr(a, byte), wide), builder.sext(builder.ashr(b, byte), wide))
            halves = (builder.shuffle_vector(both, both, _WHOLE([*range(at, 2 * LANES, 2)])) for at in (0, 1))
            sums = builder.add(builder.add(*halves), sums)
        return sums

    return _whole_lanes(array, types.intp, types.int32, sums), build


def _avx2_quads(builder: Any, codes: Any, weights: Any, start: int) -> Any:
    """The dot products of the eight lanes from `start` on."""
    octets, shorts, whole = (ir.VectorType(ir.IntType(bits), 256 // bits) for bits in (8, 16, 32))
    lanes = whole([*range(start, start + LANES // 2)])
    sides = [builder.bitcast(builder.shuffle_vector(side, side, lanes), octets) for side in (codes, weights)]
    pairs = _call(builder, "llvm.x86.avx2.pmadd.ub.sw", shorts, sides)
    return _call(builder, "llvm.x86.avx2.pmadd.wd", whole, [pairs, shorts([1] * LANES)])


def _as_floats(_: Any, sums: Any) -> Any:
    return _lanes(sums), lambda _c, builder, _s, args: builder.sitofp(args[0], _VECTOR)


load, store, prefetch, splat = map(intrinsic, (_load, _store, _prefetch, _splat))
fma, add, mul, div, larger = map(intrinsic, (_fma, _add, _mul, _div, _larger))
first, total, largest, above = map(intrinsic, (_first, _total, _largest, _above))
splat_whole, add_quads, as_floats, is_wide = map(intrinsic, (_splat_whole, _add_quads, _as_floats, _is_wide))


@inline
def largest_weight() -> int:
    """In `add_quads`. AVX2 adds two products in 16 bits, which larger weights would overflow."""
    return 127 if is_wide() else 63


@inline
def count_above(values: Floats, size: int, level: Any) -> int:
    """How many of the first `size` values, rounded up to whole vectors, exceed `level`."""
    count = 0
    for at in range(0, size, LANES):
        count += above(load(values, at), splat(level))
    return count
