import math

import ml_dtypes
import numpy as np
import pytest

import cubeir as ci

VALUES = {
    ci.bool_: True,
    ci.i8: -128,
    ci.f64: 0.1,
    ci.u8: 255,
    ci.i16: -32768,
    ci.u64: 2**64 - 1,
    ci.f16: 0.1,
    ci.i32: -(2**31),
    ci.u16: 65535,
    ci.f32: 0.1,
    ci.bf16: 0.1,
    ci.i64: -(2**63),
    ci.u32: 2**32 - 1,
    ci.tf32: -2.5,
}


def echo(*types):
    k = ci.KernelBuilder("echo")
    scalars = [k.scalar(f"value{number}", t) for number, t in enumerate(types)]
    for number, t in enumerate(types):
        k.buffer(f"out{number}", t, ci.ReadWrite)[0] = scalars[number]
    return k.build()


def echoed(device, types, values):
    outs = [np.zeros(t.lanes, t.scalar.dtype) for t in types]
    device.compile(echo(*types)).launch(1, *values, *outs)
    return outs


@pytest.mark.parametrize("as_numpy", [False, True], ids=["python", "numpy"])
def test_scalars_of_every_type_arrive_side_by_side(device, as_numpy):
    types = [t for t in VALUES if t.name in device.features]
    values = [t.dtype.type(VALUES[t]) if as_numpy else VALUES[t] for t in types]
    for t, out in zip(types, echoed(device, types, values), strict=True):
        assert out.tobytes() == np.array(VALUES[t], t.dtype).tobytes(), t


def test_vectors_take_any_sequence(device):
    types = [ci.u8, ci.vec(ci.f32, 4), ci.vec(ci.bool_, 2), ci.vec(ci.i16, 8), ci.vec(ci.f16, 2), ci.vec(ci.i32, 16)]
    values = [7, (1, 2.5, -3, 4), [False, True], range(-4, 4), np.array([0.5, 2]), np.arange(16)]
    outs = echoed(device, types, values)
    assert [out.tolist() for out in outs] == [np.atleast_1d(value).tolist() for value in values]


@pytest.mark.parametrize(
    "given, expected",
    [
        (3, 3.0),
        (np.int8(3), 3.0),
        (np.array(1.5), 1.5),
        (np.longdouble(1.5), 1.5),
        (ml_dtypes.bfloat16(1.5), 1.5),
        (-math.inf, -math.inf),
        (2**60 + 2**36 + 1, 2.0**60 + 2.0**37),  # through a double it would tie, and round down
    ],
)
def test_any_number_that_fits_is_taken(device, given, expected):
    assert echoed(device, [ci.f32], [given])[0][0] == expected


@pytest.mark.parametrize(
    "t, wrong",
    [
        (ci.f32, [1e39, np.float64(-1e39), 10**400, "2", None, 1j, [1.0], np.ones(1)]),
        (ci.f16, [65520.0]),
        (ci.u8, [256, -1, np.int64(256), 1.0, np.float32(1)]),
        (ci.i32, [2**31, np.uint32(2**31), math.nan]),
        (ci.bool_, [2, 0.5]),
        (ci.vec(ci.u8, 2), [1, [1], [1, 2, 3], [1, 256], b"ab", {1, 2}, np.ones((2, 2), np.uint8)]),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_number_that_does_not_fit_names_its_parameter(device, t, wrong):
    program, out = device.compile(echo(t)), device.zeros(1, t)
    for value in wrong:
        with pytest.raises(ci.LaunchError, match="value0"):
            program.launch(1, value, out)
    assert not out.numpy().any()
