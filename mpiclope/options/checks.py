"""Checks of single values, whose messages name the option in words."""

from numbers import Integral

from mpiclope.core.errors import InputError

INT32_MAX = 2**31 - 1


def whole_number(what: str, value: object, least: int, most: int = INT32_MAX) -> int:
    if is_flag(value) or not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"{what} must be a whole number from {least} to {most:,}, not {value!r}")
    return int(value)


def one_of(what: str, value: object, choices: tuple[str, ...]) -> str:
    if not isinstance(value, str) or value.lower() not in choices:
        raise InputError(f"{what} must be {' or '.join(choices)}, not {value!r}")
    return value.lower()


def is_flag(value: object) -> bool:
    return type(value).__name__ == "bool"  # NumPy's too, without importing it
