"""Arithmetic on constants, against Python's integers and NumPy's floats."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

import cubeir as ci

INTEGERS = [ci.i8, ci.u8, ci.i16, ci.i32, ci.u32, ci.i64, ci.u64]
FLOATS = [ci.f16, ci.f32, ci.f64]
K = ci.KernelBuilder("constants")


def folded(op, t, *numbers):
    return getattr(ci.ops, op)(*[K.const(t, number) for number in numbers]).constant


def edges(t):
    if t.is_float:
        plain = [0.0, 0.1, 0.5, 1.0, 2.5, 3.5, 1000.0, float(np.finfo(t.dtype).tiny), t.max_value, math.inf]
        return [math.nan, *np.array([*plain, *[-number for number in plain]], t.dtype).tolist()]
    numbers = (0, 1, 2, 7, 100, -1, -7, t.min_value, t.min_value + 1, t.max_value)
    return sorted({number for number in numbers if number >= t.min_value})


def wrapped(t, number):
    return int.from_bytes((number % 2**t.bits).to_bytes(t.size, "big"), "big", signed=t.is_signed)


def digits(t, number):
    return f"{number % 2**t.bits:0{t.bits}b}"


ON_INTEGERS = {
    "add": lambda t, a, b: a + b,
    "sub": lambda t, a, b: a - b,
    "mul": lambda t, a, b: a * b,
    "floor_div": lambda t, a, b: a // b if b else a,
    "mod": lambda t, a, b: a % b if b else 0,
    "div_trunc": lambda t, a, b: math.trunc(Fraction(a, b)) if b else a,
    "rem_trunc": lambda t, a, b: a - b * math.trunc(Fraction(a, b)) if b else 0,
    "mul_hi": lambda t, a, b: a * b // 2**t.bits,
    "saturating_add": lambda t, a, b: sorted([t.min_value, a + b, t.max_value])[1],
    "saturating_sub": lambda t, a, b: sorted([t.min_value, a - b, t.max_value])[1],
    "shl": lambda t, a, b: a * 2 ** (b % t.bits),
    "shr": lambda t, a, b: a // 2 ** (b % t.bits),
    "xor": lambda t, a, b: a ^ b,
    "min": lambda t, a, b: min(a, b),
    "lt": lambda t, a, b: a < b,
    "neg": lambda t, a: -a,
    "abs": lambda t, a: abs(a),
    "not_": lambda t, a: -a - 1,
    "count_ones": lambda t, a: digits(t, a).count("1"),
    "leading_zeros": lambda t, a: t.bits - len(digits(t, a).lstrip("0")),
    "trailing_zeros": lambda t, a: t.bits - len(digits(t, a).rstrip("0")),
    "reverse_bits": lambda t, a: sum(int(digit) << place for place, digit in enumerate(digits(t, a))),
}
ON_FLOATS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "floor_div": np.floor_divide,
    "mod": np.mod,
    "rem_trunc": np.fmod,
    "le": np.less_equal,
    "ne": np.not_equal,
    "neg": np.negative,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "round": np.rint,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "recip": np.reciprocal,
    "is_nan": np.isnan,
    "is_inf": np.isinf,
}


@pytest.mark.parametrize("op", ON_INTEGERS)
def test_integers_fold_exactly_and_wrap(op):
    for t in INTEGERS:
        for numbers in itertools.product(edges(t), repeat=len(ci.ir.OPERATIONS[op].operands)):
            assert folded(op, t, *numbers) == wrapped(t, ON_INTEGERS[op](t, *numbers)), (t, numbers)


@pytest.mark.parametrize("op", ON_FLOATS)
def test_floats_fold_as_numpy_computes(op):
    for t in FLOATS:
        for numbers in itertools.product(edges(t), repeat=ON_FLOATS[op].nin):
            with np.errstate(all="ignore"):
                expected = ON_FLOATS[op](*np.array(numbers, t.dtype)).item()
            assert repr(folded(op, t, *numbers)) == repr(expected), (t, numbers)


@pytest.mark.parametrize(
    ("op", "numbers", "expected"),
    [
        ("min", (math.nan, 1), 1),
        ("max", (1, math.nan), 1),
        ("sign", (math.nan,), 0),
        ("clamp", (5, 9, 2), 2),
        ("fma", (1 + 2**-12, 1 + 2**-12, -1), 2**-11 + 2**-24),
    ],
)
def test_the_special_cases_of_floats(op, numbers, expected):
    assert folded(op, ci.f32, *numbers) == expected


@pytest.mark.parametrize("t", INTEGERS, ids=str)
def test_casts_to_integers_wrap_from_integers_and_saturate_from_floats(t):
    for number in edges(ci.i64):
        assert K.const(ci.i64, number).cast(t).constant == np.int64(number).astype(t.dtype)
    casts = [K.const(ci.f32, number).cast(t).constant for number in (math.nan, 2.9, -0.9, 1e30, -math.inf)]
    assert casts == [0, 2, 0, t.max_value, t.min_value]


def test_a_bitcast_puts_lane_zero_in_the_low_bits_and_keeps_a_nans_payload():
    assert K.const(ci.vec(ci.u8, 4), [0, 0, 0x80, 0xBF]).bitcast(ci.f32).constant == -1.0
    assert ci.KernelBuilder("k").const(ci.u32, 0x7FC00001).bitcast(ci.f32).constant is None


def test_lanes_are_summed_by_halves():
    assert folded("vector_sum", ci.vec(ci.f32, 4), [1e8, 1, -1e8, 1]) == 2


@pytest.mark.parametrize("op", ["exp", "log", "sin", "tanh", "erf", "rsqrt"])
def test_what_depends_on_the_hosts_library_is_not_folded(op):
    assert getattr(ci.ops, op)(ci.KernelBuilder("k").const(ci.f32, 0.5)).constant is None
