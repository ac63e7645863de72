"""A float64 for each of 16 clusters, as one numba value. A plain number beside it stands in every lane."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, type_callable

from mpiclope.core.jit import inline
from mpiclope.kernels.vectors import Vector, address, splat

LANES = 16
_DOUBLE, _WORD = ir.DoubleType(), ir.IntType(64)
_LANES = Vector(_DOUBLE, LANES)
_FRACTION_BITS, _BIAS = 52, 1023


def _stored(context: Any, array: Any) -> Any:
    return ir.VectorType(context.get_value_type(array.dtype), LANES)


def _index(place: Any) -> Any:
    return types.UniTuple(types.intp, len(place))


@intrinsic
def load(_typing: Any, array: Any, place: Any) -> Any:
    """The lanes of a float32 or float64 array that begin at the index tuple `place`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = builder.load(address(context, builder, signature, args, _stored(context, array)), align=4)
        return builder.fpext(lanes, _LANES.llvm)

    return _LANES(array, _index(place)), emit


@intrinsic
def store(_typing: Any, array: Any, place: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = _stored(context, array)
        builder.store(
            builder.fptrunc(args[2], kind), address(context, builder, signature, args, kind), align=4
        )

    return types.none(array, _index(place), lanes), emit


@inline
def add(array: Any, place: Any, lanes: Any) -> None:
    store(array, place, load(array, place) + lanes)


@intrinsic
def filled(_typing: Any, _number: Any) -> Any:
    return _LANES(types.float64), lambda _context, builder, _signature, args: splat(builder, args[0], LANES)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@intrinsic
def larger(_typing: Any, a: Any, b: Any) -> Any:
    return a(a, b), lambda _context, builder, _signature, args: _larger(builder, *args)


def _reduction(combine: Callable[[Any, Any, Any], Any]) -> Any:
    """Combines halves until one number is left, so the order is the same on every CPU."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        lanes = args[0]
        while half := lanes.type.count // 2:
            picks = (ir.VectorType(ir.IntType(32), half)([*range(at, at + half)]) for at in (0, half))
            lanes = combine(builder, *(builder.shuffle_vector(lanes, lanes, pick) for pick in picks))
        return builder.extract_element(lanes, _WORD(0))

    return intrinsic(lambda _typing, lanes: (types.float64(lanes), emit))


total_of = _reduction(lambda builder, a, b: builder.fadd(a, b))
largest_of = _reduction(_larger)


def _on_bits(change: Callable[[Any, Any, Any], Any]) -> Any:
    """An operation on a float64 or on lanes. `change` gets the builder, the value and its integer type."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return change(builder, args[0], _WORD if args[0].type == _DOUBLE else ir.VectorType(_WORD, LANES))

    return intrinsic(lambda _typing, value: (value(value), emit))


@_on_bits
def mantissa(builder: Any, value: Any, words: Any) -> Any:
    """The m from 1 to 2 for which a positive value is m * 2 ** e."""
    fraction = builder.and_(builder.bitcast(value, words), words(2**_FRACTION_BITS - 1))
    return builder.bitcast(builder.or_(fraction, words(_BIAS << _FRACTION_BITS)), value.type)


@_on_bits
def exponent(builder: Any, value: Any, words: Any) -> Any:
    """That e. Its bits go at the end of 2 ** 52, since AVX2 has no conversion from 64-bit integers."""
    biased = builder.lshr(builder.bitcast(value, words), words(_FRACTION_BITS))
    shifted = builder.or_(biased, words(_BIAS + _FRACTION_BITS << _FRACTION_BITS))
    return builder.fsub(builder.bitcast(shifted, value.type), value.type(2.0**_FRACTION_BITS + _BIAS))


@_on_bits
def power_of_two(builder: Any, value: Any, words: Any) -> Any:
    """For a whole number up to 1023. It is 0 for -1023 and below."""
    value = _larger(builder, value, value.type(-float(_BIAS)))
    shifted = builder.fadd(value, value.type(2.0**_FRACTION_BITS + _BIAS))
    return builder.bitcast(builder.shl(builder.bitcast(shifted, words), words(_FRACTION_BITS)), value.type)


def _define(operation: Any, instruction: str) -> None:
    def result(a: Any, b: Any) -> Any:
        return _LANES if _LANES in (a, b) and {a, b} <= {_LANES, types.float64} else None

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        pair = (splat(builder, value, LANES) if value.type == _DOUBLE else value for value in args)
        return getattr(builder, instruction)(*pair)

    type_callable(operation)(lambda _context: result)
    for pair in (_LANES, _LANES), (_LANES, types.float64), (types.float64, _LANES):
        lower_builtin(operation, *pair)(emit)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
