import numpy as np
import pytest

import cubeir as ci
from tests.backends.runtime.samples import saxpy


@pytest.mark.parametrize("cubes", [-1, 1.0, True, None, "1", (), (1, 1, 1, 1), (1, -1), (-1, -1), (1, 2.0), ((1,),)])
def test_a_bad_cube_count_is_refused(device, cubes):
    program, x, y = device.compile(saxpy()), device.array(np.ones(1, np.float32)), device.zeros(1, ci.f32)
    program.launch(1, 0, x, y)
    with pytest.raises(ci.LaunchError, match="cubes"):
        program.launch(cubes, 1, x, y)
    assert y.numpy()[0] == 0


@pytest.mark.parametrize("cubes", [2**26, (2**13, 2**13), (2**9, 2**9, 2**9), 2**70])
def test_a_grid_that_the_index_type_cannot_number_is_refused(device, cubes):
    with pytest.raises(ci.LaunchError, match="u32"):
        device.compile(saxpy(cube_dim=64)).launch(cubes, 1, device.zeros(1, ci.f32), device.zeros(1, ci.f32))


@pytest.mark.parametrize("cubes, ran", [(0, 0), ((3, 0), 0), (np.int64(2), 2), ([2, 2], 4), (np.array([1, 1, 3]), 3)])
def test_cube_counts_come_in_any_integer_form(device, cubes, ran):
    y = np.zeros(5, np.float32)
    device.compile(saxpy(cube_dim=1)).launch(cubes, 1, np.ones(5, np.float32), y)
    assert y.sum() == ran


@pytest.mark.parametrize("cubes", [(65_536, 2, 1), (1, 65_537, 2), (2, 1, 65_536)])
def test_a_grid_past_a_targets_cap_runs_each_cube_once_in_its_place(device, cubes):
    k = ci.KernelBuilder("places")
    out = k.buffer("out", ci.vec(ci.u32, 4), ci.ReadWrite)
    out[k.cube_pos] += k.vector([k.cube_pos_x, k.absolute_pos_y, k.cube_pos_z, k.cube_count])
    got = np.zeros((*cubes[::-1], 4), np.uint32)
    device.compile(k.build()).launch(cubes, got)
    z, y, x = np.indices(cubes[::-1])
    assert np.array_equal(got, np.stack([x, y, z, np.full_like(x, x.size)], axis=-1))
