"""Bit instructions that numba does not offer. LLVM lowers each to the best that the CPU has."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from mpiclope.jit import inline

# Kernels cast to one signed type so that a step is compiled once, and index with the unsigned one in hot
# loops so that numba does not test for a negative index.
signed: Any = np.int64
unsigned: Any = np.uint64

ONE = unsigned(1)
LANE_WORDS = 8  # one cache line
LANES = 64 * LANE_WORDS
_WORD = ir.IntType(64)
_VECTOR = ir.VectorType(_WORD, LANE_WORDS)


class _LanesType(types.Type):
    """LANES bits in vector registers."""


_lanes = _LanesType("mpiclope.Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def aligned_words(shape: tuple[int, ...]) -> np.ndarray:
    """An unfilled uint64 array that starts on a cache line, so that no load of lanes straddles two."""
    size = math.prod(shape)
    words = np.empty(size + LANE_WORDS, np.uint64)
    first = -words.__array_interface__["data"][0] // 8 % LANE_WORDS
    return words[first : first + size].reshape(shape)


@inline
def hashed(key: int, capacity: int) -> int:
    """A place in range(capacity), by Fibonacci hashing."""
    return signed(unsigned(np.uint32(key * 0x9E3779B1)) * unsigned(capacity) >> unsigned(32))


@intrinsic
def popcount(_typing: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _context, builder, _signature, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(_typing: Any, word: Any) -> Any:
    """The place of the lowest set bit, or 64."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.uint64(types.uint64), emit


def _line(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    words = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(
        builder.gep(words, [builder.mul(args[1], _WORD(LANE_WORDS))]), _VECTOR.as_pointer()
    )


@intrinsic
def load_lanes(_typing: Any, lines: Any, line: Any) -> Any:
    """`lines[line]` of a contiguous uint64 [n, LANE_WORDS] array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_line(context, builder, signature, args), align=8)

    return _lanes(lines, types.int64), emit


@intrinsic
def store_lanes(_typing: Any, lines: Any, line: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _line(context, builder, signature, args), align=8)

    return types.void(lines, types.int64, _lanes), emit


@intrinsic
def common_bits(_typing: Any, lanes: Any) -> Any:
    """The bits that are set in every word."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        name, kind = f"llvm.vector.reduce.and.v{LANE_WORDS}i64", ir.FunctionType(_WORD, [_VECTOR])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return types.uint64(_lanes), emit


@intrinsic
def words_with_zeros(_typing: Any, lanes: Any) -> Any:
    """A bit for each word in which some lane is not set."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        differ = builder.icmp_unsigned("!=", args[0], _VECTOR([-1] * LANE_WORDS))
        return builder.zext(builder.bitcast(differ, ir.IntType(LANE_WORDS)), _WORD)

    return types.uint64(_lanes), emit


@intrinsic
def either(_typing: Any, a: Any, b: Any) -> Any:
    return _lanes(_lanes, _lanes), lambda _context, builder, _signature, args: builder.or_(*args)


@intrinsic
def half_add(_typing: Any, a: Any, b: Any) -> Any:
    """The carry and the sum of two bits, in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_tuple(builder, signature.return_type, (builder.and_(*args), builder.xor(*args)))

    return types.UniTuple(_lanes, 2)(_lanes, _lanes), emit


@intrinsic
def full_add(_typing: Any, a: Any, b: Any, c: Any) -> Any:
    """The carry and the sum of three bits, in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b, c = args
        odd = builder.xor(b, c)
        carry = builder.or_(builder.and_(b, c), builder.and_(odd, a))
        return context.make_tuple(builder, signature.return_type, (carry, builder.xor(odd, a)))

    return types.UniTuple(_lanes, 2)(_lanes, _lanes, _lanes), emit
