"""Bit instructions that numba does not offer. LLVM lowers each to the best that the CPU has."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from mpiclope.core.jit import inline
from mpiclope.kernels.vectors import LANE_WORDS, WORDS, address, splat

# Kernels cast every integer to `signed`, so that numba compiles a step for one type only. In hot loops they
# index with `unsigned`, which spares numba's test for a negative index.
signed: Any = np.int64
unsigned: Any = np.uint64

ONE = unsigned(1)
_WORD, _VECTOR = WORDS.llvm.element, WORDS.llvm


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


def _as_word(builder: Any, truths: Any) -> Any:
    return builder.zext(builder.bitcast(truths, ir.IntType(truths.type.count)), _WORD)


def _call(builder: Any, name: str, result: Any, lanes: Any) -> Any:
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, [_VECTOR]), name)
    return builder.call(function, [lanes])


@intrinsic
def common_bits(_typing: Any, lanes: Any) -> Any:
    """The bits that are set in every word."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return _call(builder, f"llvm.vector.reduce.and.v{LANE_WORDS}i64", _WORD, args[0])

    return types.uint64(WORDS), emit


@intrinsic
def words_with_zeros(_typing: Any, lanes: Any) -> Any:
    """A bit for each word in which some lane is not set."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return _as_word(builder, builder.icmp_unsigned("!=", args[0], _VECTOR([-1] * LANE_WORDS)))

    return types.uint64(WORDS), emit


@intrinsic
def add_overlaps(_typing: Any, totals: Any, lanes: Any, word: Any) -> Any:
    """To each word of `totals`, adds the number of bits that the same word of `lanes` shares with `word`."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        shared = builder.and_(args[1], splat(builder, args[2], LANE_WORDS))
        return builder.add(args[0], _call(builder, f"llvm.ctpop.v{LANE_WORDS}i64", _VECTOR, shared))

    return WORDS(WORDS, WORDS, types.uint64), emit


@intrinsic
def negative_words(_typing: Any, lanes: Any) -> Any:
    """A bit for each word that is below 0."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return _as_word(builder, builder.icmp_signed("<", args[0], _VECTOR(None)))

    return types.uint64(WORDS), emit


@intrinsic
def add_where(_typing: Any, counts: Any, word: Any, bits: Any, step: Any) -> Any:
    """Adds `step` to int32 `counts[64 * word + bit]` for each set bit. Returns a mask of the counts at 1."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.VectorType(ir.IntType(32), 64)
        place = address(context, builder, signature, args, kind)
        chosen = builder.bitcast(args[2], ir.VectorType(ir.IntType(1), 64))
        steps = builder.select(chosen, splat(builder, builder.trunc(args[3], kind.element), 64), kind(None))
        total = builder.add(builder.load(place, align=4), steps)
        builder.store(total, place, align=4)
        return _as_word(builder, builder.icmp_signed("==", total, kind([1] * 64)))

    return types.uint64(counts, types.int64, types.uint64, types.int64), emit


@intrinsic
def either(_typing: Any, a: Any, b: Any) -> Any:
    return WORDS(WORDS, WORDS), lambda _context, builder, _signature, args: builder.or_(*args)


@intrinsic
def half_add(_typing: Any, a: Any, b: Any) -> Any:
    """The carry and the sum of two bits, in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_tuple(builder, signature.return_type, (builder.and_(*args), builder.xor(*args)))

    return types.UniTuple(WORDS, 2)(WORDS, WORDS), emit


@intrinsic
def full_add(_typing: Any, a: Any, b: Any, c: Any) -> Any:
    """The carry and the sum of three bits, in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b, c = args
        odd = builder.xor(b, c)
        carry = builder.or_(builder.and_(b, c), builder.and_(odd, a))
        return context.make_tuple(builder, signature.return_type, (carry, builder.xor(odd, a)))

    return types.UniTuple(WORDS, 2)(WORDS, WORDS, WORDS), emit
