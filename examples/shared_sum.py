"""The sum of an array: each cube adds up its share through shared memory, and gives one partial sum."""

import numpy as np

import cubeir as ci

UNITS = 256


def shared_sum() -> ci.Kernel:
    k = ci.KernelBuilder("shared_sum", cube_dim=UNITS)
    x = k.buffer("x", ci.f32)
    sums = k.buffer("sums", ci.f32, ci.ReadWrite)
    partial = k.shared(ci.f32, UNITS, name="partial")
    unit = k.unit_pos.named("unit")

    # Past the end of x a read gives zero, so the last cube needs no special case.
    partial[unit] = x[k.absolute_pos]
    # Python's own loop runs now, and leaves one step of the tree in the kernel each time round.
    for half in (128, 64, 32, 16, 8, 4, 2, 1):
        k.sync_cube()
        with k.if_(unit < half):
            partial[unit] += partial[unit + half]
    with k.if_(unit == 0):
        sums[k.cube_pos] = partial[0]
    return k.build()


def check(device: ci.Device, size: int = 3000) -> None:
    x = np.random.default_rng(0).random(size, np.float32)
    kernel = shared_sum()
    program, data = device.compile(kernel), device.array(x)
    while data.size > 1:
        sums = device.empty(kernel.cubes_for(data.size), ci.f32)
        program.launch(sums.size, data, sums)
        data = sums
    np.testing.assert_allclose(data.numpy(), [x.sum(dtype=np.float64)], rtol=1e-6)


if __name__ == "__main__":
    device = ci.open_device()
    check(device)
    print(f"shared_sum agrees with NumPy on {device.name}")
