"""Short vectors as numba values, which LLVM maps to the registers of whatever CPU it is on.

A loop that LLVM vectorises by itself keeps its running sums in memory, and first checks its arrays for
overlap. Over the few elements that these kernels handle at a time, both cost more than the arithmetic.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_CACHE_LINE = 64  # bytes
LANE_WORDS = 8  # the 64-bit words in a vector of bits
BIT_LANES = 64 * LANE_WORDS
FLOAT32_LANES = 16
FLOAT64_LANES = 4  # half a cache line, since these run along a point's coordinates, which are often few


class Vector(types.Type):
    def __init__(self, element: Any, lanes: int) -> None:
        super().__init__(name=f"mpiclope.{lanes}x{element}")
        self.llvm = ir.VectorType(element, lanes)


register_model(Vector)(lambda manager, vector: models.PrimitiveModel(manager, vector, vector.llvm))
WORDS = Vector(ir.IntType(64), LANE_WORDS)
_FLOAT32S, _FLOAT64S = Vector(ir.FloatType(), FLOAT32_LANES), Vector(ir.DoubleType(), FLOAT64_LANES)


def _vector_of(number: Any) -> Vector:
    """An int32 travels as the bits of a float32, so that one comparison can choose between both kinds."""
    return _FLOAT32S if number.bitwidth == 32 else _FLOAT64S if number == types.float64 else WORDS


def aligned_empty(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """An unfilled array that starts on a cache line, since a vector that straddles two costs double."""
    size = math.prod(shape)
    room: np.ndarray = np.empty(size + _CACHE_LINE, dtype)
    first = -room.__array_interface__["data"][0] % _CACHE_LINE // room.itemsize
    return room[first : first + size].reshape(shape)


def address(context: Any, builder: Any, signature: Any, args: Any, vector: Any) -> Any:
    """Emits a pointer into the contiguous array `args[0]`, to a vector of this LLVM type.

    `args[1]` is a tuple that indexes the vector's first element, or a number that counts whole vectors.
    """
    kind, place = signature.args[:2]
    array = context.make_array(kind)(context, builder, args[0])
    if isinstance(place, types.Integer):
        return builder.gep(builder.bitcast(array.data, vector.as_pointer()), [args[1]])
    first = cgutils.get_item_pointer(context, builder, kind, array, cgutils.unpack_tuple(builder, args[1]))
    return builder.bitcast(first, vector.as_pointer())


def splat(builder: Any, value: Any, lanes: int) -> Any:
    """Emits a vector that has this value in every lane."""
    index = ir.IntType(32)
    first = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, index(0))
    return builder.shuffle_vector(first, first, ir.VectorType(index, lanes)(None))


@intrinsic
def load_vector(_typing: Any, array: Any, place: Any) -> Any:
    """The vector at `place`: a (row, column), or just the row if each row is exactly one vector long."""
    vector = _vector_of(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(address(context, builder, signature, args, vector.llvm), align=4)

    return vector(array, types.intp if isinstance(place, types.Integer) else place), emit


@intrinsic
def store_vector(_typing: Any, array: Any, place: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], address(context, builder, signature, args, vector.llvm), align=4)

    return types.none(array, types.intp if isinstance(place, types.Integer) else place, vector), emit


@intrinsic
def in_all_lanes(_typing: Any, number: Any) -> Any:
    vector = _vector_of(number)

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return splat(builder, builder.bitcast(args[0], vector.llvm.element), vector.llvm.count)

    return vector(number), emit


@intrinsic
def add_square(_typing: Any, total: Any, gap: Any) -> Any:
    """total + gap * gap, fused where the CPU can."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.fadd(args[0], builder.fmul(args[1], args[1], flags=["contract"]), flags=["contract"])

    return total(total, gap), emit


@intrinsic
def where_less(_typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then` if a < b, else `otherwise`."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *args[:2]), *args[2:])

    return then(a, b, then, otherwise), emit


@intrinsic
def not_above_zero(_typing: Any, vector: Any) -> Any:
    """A uint64 with a bit for each lane."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        lanes = builder.fcmp_ordered("<=", args[0], vector.llvm(None))
        return builder.zext(builder.bitcast(lanes, ir.IntType(vector.llvm.count)), ir.IntType(64))

    return types.uint64(vector), emit


@type_callable(operator.add)
@type_callable(operator.sub)
def _arithmetic_type(_context: Any) -> Any:
    return lambda a, b: a if a in (_FLOAT32S, _FLOAT64S) and a == b else None


lower_builtin(operator.add, Vector, Vector)(lambda _context, builder, _signature, pair: builder.fadd(*pair))
lower_builtin(operator.sub, Vector, Vector)(lambda _context, builder, _signature, pair: builder.fsub(*pair))
