"""y = a * x + y, four floats to a unit."""

import numpy as np

import cubeir as ci

LANES = 4


def saxpy(cube_dim: int = 256) -> ci.Kernel:
    k = ci.KernelBuilder("saxpy", cube_dim=cube_dim)
    a = k.scalar("a", ci.f32)
    x = k.buffer("x", ci.vec(ci.f32, LANES))
    y = k.buffer("y", ci.vec(ci.f32, LANES), ci.ReadWrite)
    i = k.absolute_pos.named("i")
    with k.if_(i < y.len()):
        y[i] = a * x[i] + y[i]
    return k.build()


def check(device: ci.Device, size: int = 4000) -> None:
    x, y = np.random.default_rng(0).random((2, size), np.float32)
    expected = 2 * x + y
    kernel = saxpy()
    device.compile(kernel).launch(kernel.cubes_for(size // LANES), 2.0, x, y)
    np.testing.assert_allclose(y, expected, rtol=1e-6)


if __name__ == "__main__":
    device = ci.open_device()
    check(device)
    print(f"saxpy agrees with NumPy on {device.name}")
