"""Short vectors as numba values, which LLVM maps to the registers of whatever CPU it is on.

A loop that LLVM vectorises by itself keeps its running sums in memory, and first checks its arrays for
overlap. Over one point's few coordinates, both cost more than the arithmetic.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16  # of 32-bit numbers
WIDE_LANES = 4  # of float64


def aligned_zeros(size: int, dtype: type) -> np.ndarray:
    """Starting on a cache line, since a vector that straddles two costs double."""
    room: np.ndarray = np.zeros(size + 64, dtype)
    return room[-room.ctypes.data % 64 // room.itemsize :][:size]


class _Vector(types.Type):
    def __init__(self, bits: int) -> None:
        super().__init__(name=f"mpiclope.vector{bits}")
        element, lanes = (ir.FloatType(), LANES) if bits == 32 else (ir.DoubleType(), WIDE_LANES)
        self.llvm = ir.VectorType(element, lanes)


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    first = cgutils.get_item_pointer(context, builder, kind, array, arguments[1:3])
    return builder.bitcast(first, _Vector(kind.dtype.bitwidth).llvm.as_pointer())


@intrinsic
def load(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """The vector that starts at this element of a contiguous matrix."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _Vector(array.dtype.bitwidth)(array, types.intp, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=4)

    return types.none(array, types.intp, types.intp, vector), emit


@intrinsic
def spread(typing: Any, number: Any) -> Any:
    """The bits of a float32 or an int32, in every lane."""
    vector = _Vector(32)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], ir.FloatType())
        first = builder.insert_element(vector.llvm(ir.Undefined), bits, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return vector(number), emit


@intrinsic
def add_square(typing: Any, total: Any, gap: Any) -> Any:
    """total + gap * gap, fused where the CPU can."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        square = builder.fmul(arguments[1], arguments[1], flags=["contract"])
        return builder.fadd(arguments[0], square, flags=["contract"])

    return total(total, gap), emit


@intrinsic
def where_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then` if a < b, else `otherwise`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments[:2]), *arguments[2:])

    return then(a, b, then, otherwise), emit


@type_callable(operator.add)
@type_callable(operator.sub)
def _arithmetic_type(context: Any) -> Any:
    return lambda a, b: a if isinstance(a, _Vector) and a == b else None


lower_builtin(operator.add, _Vector, _Vector)(lambda context, builder, signature, pair: builder.fadd(*pair))
lower_builtin(operator.sub, _Vector, _Vector)(lambda context, builder, signature, pair: builder.fsub(*pair))
