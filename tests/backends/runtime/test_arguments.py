import numpy as np
import pytest

import cubeir as ci
from tests.backends.runtime.samples import copy, saxpy, transpose
from tests.drivers.devices import open_test_device


def unaligned(array):
    moved = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


LAYOUTS = {
    "fortran": np.asfortranarray,
    "every-third": lambda array: np.repeat(array, 3, 0)[::3],
    "reversed": lambda array: array[::-1, ::-1].copy()[::-1, ::-1],
    "big-endian": lambda array: array.astype(">f4"),
    "unaligned": unaligned,
    "subclass": lambda array: array.copy().view(np.recarray),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_buffers_and_tensors_see_every_layout_in_c_order(device, layout):
    clean = np.arange(12, dtype=np.float32).reshape(3, 4)
    flat = np.zeros(12, np.float32)
    device.compile(copy(ci.f32)).launch(1, layout(clean), flat)
    assert flat.tolist() == list(range(12))
    target = layout(np.zeros((4, 3), np.float32))
    device.compile(transpose()).launch((4, 3), layout(clean), target)
    assert target.tolist() == clean.T.tolist()


def test_zero_dimensional_and_empty_arrays_are_buffers(device):
    program, y = device.compile(saxpy()), np.array(1, np.float32)
    program.launch(1, 2, np.array(3, np.float32), y)
    assert y == 7
    for nothing in (
        np.zeros((0, 3), np.float32),
        device.empty(0, ci.f32),
        device.zeros(32, ci.f32).view(ci.f32, 0, 128),
    ):
        program.launch(1, 2, nothing, y)
        program.launch(1, 2, y, nothing)
    assert y == 7


def test_a_read_only_array_may_be_read_but_not_written(device):
    program, frozen, y = device.compile(saxpy()), np.broadcast_to(np.float32(2), 3), np.ones(3, np.float32)
    program.launch(1, 10, frozen, y)
    assert y.tolist() == [21, 21, 21]
    with pytest.raises(ci.LaunchError, match=r"'y'.*read-only"):
        program.launch(1, 10, y, frozen)
    with pytest.raises(ci.LaunchError, match=r"'y'.*broadcast"):
        program.launch(1, 10, frozen, np.lib.stride_tricks.as_strided(y, (3,), (0,)))


def test_a_parameter_that_ends_up_written_is_copied_back(device):
    k = ci.KernelBuilder("sly")
    k.buffer("x", ci.i32).as_mut_unchecked()[0] = 5
    x = np.zeros(1, np.int32)
    device.compile(k.build()).launch(1, x)
    assert x[0] == 5


MISTAKES = {
    "dtype": (lambda x, y: (2, np.ones(8), y), "'x'.*float32.*float64"),
    "same-size dtype": (lambda x, y: (2, np.ones(8, np.int32), y), "'x'.*int32"),
    "list": (lambda x, y: (2, [1.0] * 8, y), "'x'.*list"),
    "none": (lambda x, y: (2, None, y), "'x'.*NoneType"),
    "array for a scalar": (lambda x, y: (x, x, y), "'alpha'"),
    "ragged vectors": (lambda x, y: (2, np.ones(7, np.float32), y), "'x'.*4 lanes"),
    "too few": (lambda x, y: (2,), "no argument for 'x', 'y'"),
    "too many": (lambda x, y: (2, x, y, y), "takes 3 arguments.*got 4"),
    "missing name": (lambda x, y: ({"x": x, "y": y},), "no argument for 'alpha'"),
    "unknown name": (lambda x, y: ({"alpha": 2, "x": x, "y": y, "z": 1},), "no parameter 'z'"),
    "twice": (lambda x, y: (2, y, y), "'x' and 'y'.*overlap"),
}


@pytest.mark.parametrize("mistake, message", MISTAKES.values(), ids=MISTAKES)
def test_a_wrong_argument_is_named_and_changes_nothing_even_when_warm(device, mistake, message):
    program = device.compile(saxpy(lanes=4))
    x, y = device.array(np.ones(8, np.float32)), device.array(np.ones(8, np.float32))
    program.launch(1, 0, x, y)
    program.launch(1, 0, y, x)
    for cubes in (1, 0):
        with pytest.raises(ci.LaunchError, match=message):
            program.launch(cubes, *mistake(x, y))
    assert y.numpy().tolist() == [1] * 8


def test_an_array_that_suited_one_parameter_is_checked_for_another(device):
    x, y = device.zeros(3, ci.f32), device.zeros(3, ci.f32)
    device.compile(copy(ci.f32)).launch(1, x, y)
    for kernel, message in ((copy(ci.i32), "int32"), (copy(ci.vec(ci.f32, 2)), "2 lanes"), (transpose(), "rank 2")):
        with pytest.raises(ci.LaunchError, match=f"'source'.*{message}"):
            device.compile(kernel).launch(1, x, y)


def test_an_array_of_another_device_is_refused(device):
    other = open_test_device("opencl" if device.backend == "interpreter" else "interpreter")
    x, y = other.zeros(2, ci.f32), other.zeros(2, ci.f32)
    other.compile(saxpy()).launch(1, 2, x, y)
    with pytest.raises(ci.LaunchError, match=r"'x'.*another device"):
        device.compile(saxpy()).launch(1, 2, x, y)


def test_overlap_is_judged_on_bytes(device):
    program, both = device.compile(saxpy()), np.arange(8, dtype=np.float32)
    program.launch(1, 10, both[::2], both[1::2])
    assert both.tolist() == [0, 1, 2, 23, 4, 45, 6, 67]
    one_shared_byte = both.view(np.uint8)[3:7].view(np.float32)
    for x, y in ((both[::2], both[::3]), (both[::-1], both), (both[:1], one_shared_byte)):
        with pytest.raises(ci.LaunchError, match="overlap"):
            program.launch(1, 10, x, y)


def test_one_array_may_be_read_through_two_parameters(device):
    k = ci.KernelBuilder("product")
    a, b = k.buffer("a", ci.i32), k.buffer("b", ci.i32)
    k.buffer("out", ci.i32, ci.ReadWrite)[0] = a[0] * b[1]
    for x in (np.array([6, 7], np.int32), device.array(np.array([6, 7], np.int32))):
        out = np.zeros(1, np.int32)
        device.compile(k.build()).launch(1, x, x, out)
        assert out[0] == 42


def test_a_kernel_needs_no_parameters(device):
    program = device.compile(ci.KernelBuilder("idle").build())
    program.launch(1)
    program.launch(1, {})
    with pytest.raises(ci.LaunchError, match="takes 0 arguments"):
        program.launch(1, 5)
