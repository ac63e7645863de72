"""Bit instructions that numba does not offer. LLVM lowers each to the best that the CPU has."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, registry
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


def _instruction(result: Any, *parameters: Any) -> Callable[[Any], Any]:
    """Makes a function that emits LLVM with its `builder` callable from kernels, with these numba types."""

    def define(emit: Any) -> Any:
        @wraps(emit)  # numba reads the number of parameters from it
        def typed(*_given: Any) -> Any:
            return result(*parameters), lambda _context, builder, _signature, args: emit(builder, *args)

        return intrinsic(typed)

    return define


def _as_word(builder: Any, truths: Any) -> Any:
    return builder.zext(builder.bitcast(truths, ir.IntType(truths.type.count)), _WORD)


def _call(builder: Any, name: str, *values: Any) -> Any:
    """Emits a call of one of LLVM's own functions that returns a vector."""
    kind = ir.FunctionType(_VECTOR, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


@_instruction(types.int64, types.uint64)
def popcount(builder: Any, word: Any) -> Any:
    return builder.ctpop(word)


@_instruction(types.uint64, types.uint64)
def lowest_bit(builder: Any, word: Any) -> Any:
    """The place of the lowest set bit, or 64."""
    return builder.cttz(word, ir.IntType(1)(0))


@_instruction(types.uint64, WORDS)
def bytes_with_zeros(builder: Any, lanes: Any) -> Any:
    """A bit for each byte in which some lane is not set."""
    kind = ir.VectorType(ir.IntType(8), 8 * LANE_WORDS)
    return _as_word(
        builder, builder.icmp_unsigned("!=", builder.bitcast(lanes, kind), kind([-1] * kind.count))
    )


@_instruction(types.uint64, WORDS)
def words_with_zeros(builder: Any, lanes: Any) -> Any:
    """A bit for each word in which some lane is not set."""
    return _as_word(builder, builder.icmp_unsigned("!=", lanes, _VECTOR([-1] * LANE_WORDS)))


@_instruction(types.uint64, WORDS)
def negative_words(builder: Any, lanes: Any) -> Any:
    """A bit for each word that is below 0."""
    return _as_word(builder, builder.icmp_signed("<", lanes, _VECTOR(None)))


@_instruction(WORDS, WORDS, WORDS, types.uint64)
def add_overlaps(builder: Any, totals: Any, lanes: Any, word: Any) -> Any:
    """To each word of `totals`, adds the number of bits set both in that word of `lanes` and in `word`."""
    both = builder.and_(lanes, splat(builder, word, LANE_WORDS))
    return builder.add(totals, _call(builder, f"llvm.ctpop.v{LANE_WORDS}i64", both))


@_instruction(WORDS, WORDS, WORDS)
def either(builder: Any, a: Any, b: Any) -> Any:
    return builder.or_(a, b)


@_instruction(types.UniTuple(WORDS, 2), WORDS, WORDS)
def half_add(builder: Any, a: Any, b: Any) -> Any:
    """The carry and the sum of two bits, in every lane."""
    return cgutils.pack_array(builder, (builder.and_(a, b), builder.xor(a, b)))


@_instruction(types.UniTuple(WORDS, 2), WORDS, WORDS, WORDS)
def full_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """The carry and the sum of three bits, in every lane."""
    if "+avx512f" in registry.cpu_target.target_context.codegen().magic_tuple()[2]:
        # One instruction applies any truth table to three vectors, but LLVM does not find these two.
        tables = map(cgutils.int32_t, (0b11101000, 0b10010110))
        results = [_call(builder, "llvm.x86.avx512.pternlog.q.512", a, b, c, table) for table in tables]
        return cgutils.pack_array(builder, results)
    odd = builder.xor(b, c)
    carry = builder.or_(builder.and_(b, c), builder.and_(odd, a))
    return cgutils.pack_array(builder, (carry, builder.xor(odd, a)))


@intrinsic
def take_marks(_typing: Any, marks: Any, word: Any) -> Any:
    """The uint8 `marks[64 * word :][:64]` as a word, in which each 255 is a set bit. Clears them."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.VectorType(ir.IntType(8), 64)
        place = address(context, builder, signature, args, kind)
        is_set = builder.icmp_signed("<", builder.load(place, align=1), kind(None))
        builder.store(kind(None), place, align=1)
        return _as_word(builder, is_set)

    return types.uint64(marks, types.int64), emit


@intrinsic
def prefetch(_typing: Any, array: Any, row: Any) -> Any:
    """Asks the cache for the start of `array[row]`, and does not wait. The row need not exist."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        held = context.make_array(signature.args[0])(context, builder, args[0])
        offset = builder.mul(args[1], builder.extract_value(held.strides, 0))
        start = builder.gep(builder.bitcast(held.data, cgutils.voidptr_t), [offset])
        kind = ir.FunctionType(ir.VoidType(), [start.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [start, *map(cgutils.int32_t, (0, 3, 1))])  # to read, keep close, as data

    return types.none(array, types.int64), emit
