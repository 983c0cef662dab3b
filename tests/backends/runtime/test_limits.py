import numpy as np
import pytest

import cubeir as ci
from tests.backends.runtime.samples import copy


def test_too_many_units_name_the_limit(device):
    kernel = ci.KernelBuilder("wide", cube_dim=(device.limits.max_cube_units, 2)).build()
    with pytest.raises(ci.UnsupportedError, match=f"max_cube_units is {device.limits.max_cube_units}"):
        device.compile(kernel)


def reverse_through_shared(length):
    k = ci.KernelBuilder("reverse", cube_dim=32)
    data, shared = k.buffer("data", ci.u32, ci.ReadWrite), k.shared(ci.u32, length)
    shared[length - 1 - k.unit_pos] = data[k.unit_pos]
    k.sync_cube()
    data[k.unit_pos] = shared[length - 32 + k.unit_pos]
    return k.build()


def test_all_of_the_shared_memory_can_be_used_and_no_more(device):
    length, data = device.limits.max_shared_bytes // 4, np.arange(32, dtype=np.uint32)
    device.compile(reverse_through_shared(length)).launch(1, data)
    assert data.tolist() == list(range(31, -1, -1))
    with pytest.raises(ci.UnsupportedError, match="max_shared_bytes"):
        device.compile(reverse_through_shared(length + 1))


def test_private_arrays_that_would_overflow_a_drivers_stack_are_refused(device):
    if device.backend == "interpreter":
        pytest.skip("the interpreter has no stack")
    k = ci.KernelBuilder("hoard", cube_dim=64)
    data, private = k.buffer("data", ci.u32, ci.ReadWrite), k.array(ci.u32, 2**18)
    private[data[0]] = 7
    data[1] = private[data[2]]
    with pytest.raises(ci.UnsupportedError, match=r"(?s)private arrays.*test_limits\.py"):
        device.compile(k.build())


def sum_of_buffers(count):
    k = ci.KernelBuilder("many")
    out = k.buffer("out", ci.i32, ci.ReadWrite)
    out[0] = sum(k.buffer(f"in{number}", ci.i32)[0] for number in range(count - 1))
    return k.build()


def test_all_of_the_buffers_can_be_used_and_no_more(device):
    count, one, out = device.limits.max_buffers, device.array(np.ones(1, np.int32)), np.zeros(1, np.int32)
    device.compile(sum_of_buffers(count), mode="unchecked").launch(1, out, *[one] * (count - 1))
    assert out[0] == count - 1
    with pytest.raises(ci.UnsupportedError, match="max_buffers"):
        device.compile(sum_of_buffers(count + 1))


def test_a_buffer_too_long_for_the_index_type_is_refused_before_any_copy(device):
    petabyte = np.broadcast_to(np.uint8(0), 2**50)
    with pytest.raises(ci.UnsupportedError, match=r"'source'.*u32"):
        device.compile(copy(ci.u8)).launch(1, petabyte, np.zeros(1, np.uint8))


def test_an_array_too_large_for_the_device_is_refused_and_the_device_still_works(device):
    for allocate in (device.empty, device.zeros):
        with pytest.raises(ci.UnsupportedError, match="max_buffer_bytes"):
            allocate(device.limits.max_buffer_bytes + 1, ci.u8)
    assert device.zeros(2, ci.u8).numpy().tolist() == [0, 0]


def test_running_out_of_memory_is_an_error_until_arrays_are_dropped(device, monkeypatch):
    monkeypatch.setattr(device, "memory_bytes", 256 << 20)
    held = []
    with pytest.raises(ci.BackendError, match="out of memory"):
        for _ in range(5):
            held.append(device.empty(64 << 20, ci.u8))
    assert len(held) >= 2
    held.clear()
    assert device.empty(64 << 20, ci.u8).view(ci.u8, 1).numpy().shape == (1,)


def plane_size(cube_dim):
    k = ci.KernelBuilder("plane_size", cube_dim=cube_dim)
    size = ci.ops.plane_sum(k.const(ci.u32, 1))
    k.buffer("out", ci.u32, ci.ReadWrite)[k.unit_pos] = size
    return k.build()


def test_a_program_knows_the_plane_size_that_its_kernel_sees(device):
    program, out = device.compile(plane_size(64)), np.zeros(64, np.uint32)
    program.launch(1, out)
    assert out.tolist() == [program.plane_dim] * 64
    if program.plane_dim > 1:
        with pytest.raises(ci.UnsupportedError, match="plane_dim"):
            device.compile(plane_size(program.plane_dim + 1))
