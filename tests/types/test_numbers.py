import math

import numpy as np
import pytest

import cubeir as ci
from cubeir.types.numbers import fit, from_bits, round_float, shortest_decimal, to_bits


def floats_and_midpoints(t):
    """Doubles that `t` holds, those halfway between two of them, and their neighbours. Subnormals too."""
    unsigned = np.dtype(f"u{t.size}")
    top = np.array(t.max_value, t.dtype).view(unsigned)
    patterns = np.concatenate([np.arange(40), np.random.default_rng(0).integers(0, top, 500)]).astype(unsigned)
    low, high = patterns.view(t.dtype).astype(float), (patterns + 1).view(t.dtype).astype(float)
    even = np.where(patterns % 2, high, low)
    middle = (low + high) / 2
    given = np.concatenate([low, np.nextafter(middle, 0), middle, np.nextafter(middle, np.inf)])
    return given.tolist(), np.concatenate([low, low, even, high]).tolist()


@pytest.mark.parametrize("t", [ci.f16, ci.bf16, ci.f32], ids=str)
def test_floats_round_to_nearest_with_ties_to_even(t):
    given, nearest = floats_and_midpoints(t)
    assert [round_float(t, number) for number in given] == nearest
    assert [round_float(t, -number) for number in given] == [-number for number in nearest]


def test_an_integer_is_rounded_once():
    just_above_a_tie = 2**60 + 2**36 + 1
    assert fit(ci.f32, just_above_a_tie) == 2**60 + 2**37


@pytest.mark.parametrize("t", [ci.f16, ci.bf16, ci.f32], ids=str)
def test_bits_and_decimals_agree_with_numpy(t):
    for number in floats_and_midpoints(t)[1][:540]:
        bits = int(np.array(number, t.dtype).view(f"u{t.size}"))
        assert (to_bits(t, number), from_bits(t, bits)) == (bits, number)
        assert np.array(float(shortest_decimal(t, number))).astype(t.dtype) == number


@pytest.mark.parametrize(
    ("t", "number", "held"),
    [
        (ci.f16, 65519, 65504.0),
        (ci.f16, -1e-9, -0.0),
        (ci.f32, -math.inf, -math.inf),
        (ci.f32, np.longdouble(0.5), 0.5),
        (ci.f64, np.float32(0.1), float(np.float32(0.1))),
        (ci.f32, ci.bf16.dtype.type(1.5), 1.5),
        (ci.u64, np.uint64(2**64 - 1), 2**64 - 1),
        (ci.i8, np.array(-128), -128),
        (ci.bool_, np.True_, True),
        (ci.bool_, 0, False),
    ],
)
def test_a_number_that_fits_becomes_a_python_number(t, number, held):
    assert repr(fit(t, number)) == repr(held)


@pytest.mark.parametrize(
    ("t", "number"),
    [(ci.f16, 65520), (ci.f32, 3.5e38), (ci.f64, 2**1024), (ci.u8, -1), (ci.i8, 128), (ci.i32, 1.0), (ci.bool_, 2)],
)
def test_a_number_that_does_not_fit_is_refused(t, number):
    with pytest.raises(ValueError, match=f"does not fit {t}"):
        fit(t, number)
