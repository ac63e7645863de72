"""Logarithms and powers from the four operations alone, of a float64 or of lanes.

A C library may round its own otherwise on another node, and a search would then depend on which rank ran it.
"""

import math
from typing import Any

from mpiclope.core.jit import inline
from mpiclope.kernels.mixture.lanes import exponent, mantissa, power_of_two

LN_2 = 0.6931471805599453
_ROOT_2 = math.sqrt(2)
_ROUNDER = 1.5 * 2.0**52  # a sum with it keeps no fraction


@inline
def rounded(x: Any) -> Any:
    return (x + _ROUNDER) - _ROUNDER


@inline
def log(x: Any) -> Any:
    """Within 1e-10, by the series of 2 artanh(z). It is finite at 0, so that 0 * log(0) is 0."""
    z = (mantissa(x) - _ROOT_2) / (mantissa(x) + _ROOT_2)
    s = z * z
    series = 2.0 + s * (2 / 3 + s * (2 / 5 + s * (2 / 7 + s * (2 / 9 + s * (2 / 11)))))
    return (exponent(x) + 0.5) * LN_2 + z * series


@inline
def exp(x: Any) -> Any:
    """Within 1e-8 of itself, for x up to 700."""
    doublings = rounded(x * (1 / LN_2))
    z = x - doublings * LN_2
    series = 1 / 2 + z * (1 / 6 + z * (1 / 24 + z * (1 / 120 + z * (1 / 720 + z * (1 / 5040)))))
    return (1.0 + z * (1.0 + z * series)) * power_of_two(doublings)
