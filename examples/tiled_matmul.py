"""A matrix product in which each cube works through square tiles that it holds in shared memory."""

import numpy as np

import cubeir as ci

TILE = 16


def tiled_matmul() -> ci.Kernel:
    k = ci.KernelBuilder("tiled_matmul", cube_dim=(TILE, TILE))
    a, b = k.tensor("a", ci.f32, 2), k.tensor("b", ci.f32, 2)
    c = k.tensor("c", ci.f32, 2, ci.ReadWrite)
    a_tile, b_tile = (k.shared(ci.f32, TILE * TILE, name) for name in ("a_tile", "b_tile"))
    x, y = k.unit_pos_x.named("x"), k.unit_pos_y.named("y")
    row, column = k.absolute_pos_y.named("row"), k.absolute_pos_x.named("column")

    total = k.local(ci.f32, name="total")
    with k.range(0, a.shape[1], TILE) as start:
        # Past a matrix's edge a read gives zero, which is the padding that a ragged tile needs.
        slot = (y * TILE + x).named("slot")
        a_tile[slot] = a[row, start.named("start") + x]
        b_tile[slot] = b[start + y, column]
        k.sync_cube()
        with k.range(TILE) as i:
            total += a_tile[y * TILE + i] * b_tile[i * TILE + x]
        k.sync_cube()
    c[row, column] = total.load()
    return k.build()


def check(device: ci.Device, rows: int = 37, inner: int = 40, columns: int = 21) -> None:
    rng = np.random.default_rng(0)
    a, b = rng.random((rows, inner), np.float32), rng.random((inner, columns), np.float32)
    c = np.zeros((rows, columns), np.float32)
    kernel = tiled_matmul()
    device.compile(kernel).launch(kernel.cubes_for((columns, rows)), a, b, c)
    np.testing.assert_allclose(c, a.astype(np.float64) @ b, rtol=1e-5)


if __name__ == "__main__":
    device = ci.open_device()
    check(device)
    print(f"tiled_matmul agrees with NumPy on {device.name}")
