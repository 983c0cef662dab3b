"""Lane-wise operations on integers and bools."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .values import Array

_REVERSED_BYTES = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")


def _unsigned(x: Array) -> Array:
    return x.view(f"u{x.itemsize}")


def _has_no_quotient(a: Array, b: Array) -> Any:
    if a.dtype.kind == "u":
        return b == 0
    return (b == 0) | ((b == -1) & (a == np.iinfo(a.dtype).min))


def _divisor(a: Array, b: Array) -> Array:
    return np.where(_has_no_quotient(a, b), 1, b)


def _div_trunc(a: Array, b: Array) -> Any:
    b = _divisor(a, b)
    return (a - np.fmod(a, b)) // b


def _mul_hi(a: Array, b: Array) -> Any:
    if a.itemsize < 8:
        wide = f"{a.dtype.kind}8"
        return (a.astype(wide) * b.astype(wide) >> 8 * a.itemsize).astype(a.dtype)
    (a_high, a_low), (b_high, b_low) = (np.divmod(_unsigned(x), 1 << 32) for x in (a, b))
    middle = a_high * b_low + (a_low * b_low >> 32)
    high = (a_high * b_high + (middle >> 32) + (a_low * b_high + (middle & 0xFFFFFFFF) >> 32)).view(a.dtype)
    return high - np.where(a < 0, b, 0) - np.where(b < 0, a, 0)


def _saturate(wrapped: Array, too_high: Array, too_low: Array) -> Array:
    limits = np.iinfo(wrapped.dtype)
    return np.where(too_high, limits.max, np.where(too_low, limits.min, wrapped))


def _saturating_add(a: Array, b: Array) -> Array:
    total = a + b
    return _saturate(total, (b > 0) & (total < a), (b < 0) & (total > a))


def _saturating_sub(a: Array, b: Array) -> Array:
    difference = a - b
    return _saturate(difference, (b < 0) & (difference < a), (b > 0) & (difference > a))


def _shift_count(count: Array) -> Any:
    return count & 8 * count.itemsize - 1


def _count_ones(x: Array) -> Any:
    return np.bitwise_count(_unsigned(x)).astype(x.dtype)


def _trailing_zeros(x: Array) -> Any:
    return _count_ones(~x & x - 1)


def _reverse_bits(x: Array) -> Any:
    return _REVERSED_BYTES[np.ascontiguousarray(x).view(np.uint8)].view(x.dtype).byteswap()


COMPARISONS: dict[str, Callable[..., Any]] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}

LANEWISE: dict[str, Callable[..., Any]] = COMPARISONS | {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "floor_div": lambda a, b: a // _divisor(a, b),
    "mod": lambda a, b: a % _divisor(a, b),
    "div_trunc": _div_trunc,
    "rem_trunc": lambda a, b: np.fmod(a, _divisor(a, b)),
    "neg": np.negative,
    "abs": np.abs,
    "sign": np.sign,
    "min": np.minimum,
    "max": np.maximum,
    "clamp": lambda x, lo, hi: np.minimum(np.maximum(x, lo), hi),
    "fma": lambda a, b, c: a * b + c,
    "mul_hi": _mul_hi,
    "saturating_add": _saturating_add,
    "saturating_sub": _saturating_sub,
    "and_": np.bitwise_and,
    "or_": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not_": np.invert,
    "shl": lambda x, count: x << _shift_count(count),
    "shr": lambda x, count: x >> _shift_count(count),
    "count_ones": _count_ones,
    "leading_zeros": lambda x: _trailing_zeros(_reverse_bits(x)),
    "trailing_zeros": _trailing_zeros,
    "reverse_bits": _reverse_bits,
}

# Where the operands of an operation marked "exact" break that promise.
NEEDS_GUARD: dict[str, Callable[..., Any]] = {
    "add": lambda a, b: _saturating_add(a, b) != a + b,
    "sub": lambda a, b: _saturating_sub(a, b) != a - b,
    "mul": lambda a, b: _mul_hi(a, b) != -(a * b < 0).astype(a.dtype),
    "neg": lambda x: _saturating_sub(np.zeros_like(x), x) != -x,
    **dict.fromkeys(("floor_div", "mod", "div_trunc", "rem_trunc"), _has_no_quotient),
    **dict.fromkeys(("shl", "shr"), lambda _, count: _shift_count(count) != count),
}
