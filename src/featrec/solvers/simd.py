"""Sixteen float32 lanes as one Numba value.

The hot loops here are 16 to 256 numbers long, too short for the compiler's own vectorizer to pay. These few
operations map to LLVM's portable vector type, which becomes AVX-512, AVX2 or NEON as the machine allows.
Positions count elements from the start of a C-contiguous float32 array, and are not checked.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from featrec.sparse import Floats

LANES = 16
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, LANES)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_lanes = _Lanes()


def padded(width: int) -> int:
    """The next whole number of vectors' worth of columns."""
    return -(-width // LANES) * LANES


def zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line, so that no load straddles two."""
    size = int(np.prod(shape))
    buffer = np.zeros(size + LANES, np.float32)
    start = -buffer.ctypes.data % 64 // 4
    return buffer[start : start + size].reshape(shape)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), _VECTOR.as_pointer())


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


def _splat(_: Any, value: Any) -> Any:
    """One number in every lane."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), args[0], _INT(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INT, LANES)(None))

    return _lanes(types.float32), build


def _fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c"""
    return _lanes(a, b, c), lambda _c, builder, _s, args: _call(builder, "llvm.fmuladd.v16f32", _VECTOR, args)


def _mul(_: Any, a: Any, b: Any) -> Any:
    return _lanes(a, b), lambda _c, builder, _s, args: builder.fmul(*args)


def _div(_: Any, a: Any, b: Any) -> Any:
    return _lanes(a, b), lambda _c, builder, _s, args: builder.fdiv(*args)


def _total(_: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "llvm.vector.reduce.fadd.v16f32", _FLOAT, [_FLOAT(-0.0), *args], fastmath=("reassoc",))

    return types.float32(value), build


def _exceeds(_: Any, a: Any, b: Any) -> Any:
    """Whether a > b in any lane."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *args), ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(a, b), build


load, store, prefetch, splat = intrinsic(_load), intrinsic(_store), intrinsic(_prefetch), intrinsic(_splat)
fma, mul, div = intrinsic(_fma), intrinsic(_mul), intrinsic(_div)
total, exceeds = intrinsic(_total), intrinsic(_exceeds)
