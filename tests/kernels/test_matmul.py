import numpy as np
import pytest

import cubeir as ci
from cubeir.kernels import PanelMatmul, StagedMatmul, matmul, matmul_kernel
from cubeir.tiles import TileScope

VARIANTS = {
    "panels": (ci.f32, PanelMatmul(rows=3, vectors=2, lanes=8, strips=4, panels=2, depth=16)),
    "units": (ci.f32, StagedMatmul((2, 4, 4), (2, 2), (2, 4), depth=8, stages=3)),
    "planes": (ci.f16, StagedMatmul((16, 16, 16), (1, 1), (2, 1), depth=32, stages=2, scope=TileScope.PLANE)),
    "cube": (ci.f16, StagedMatmul((64, 64, 64), (1, 1), (1, 1), depth=64, stages=1, scope=TileScope.CUBE)),
}


def operands(m, inner, n, t=ci.f32):
    rng = np.random.default_rng(0)
    return [rng.integers(-2, 3, shape).astype(t.dtype) for shape in [(m, inner), (inner, n), (n,)]]


def exact(a, b, bias=0):
    return (a.astype(np.float64) @ b.astype(np.float64) + np.asarray(bias, np.float64)).astype(a.dtype)


@pytest.mark.parametrize("name", VARIANTS)
def test_each_variant_takes_any_size(device, name):
    t, variant = VARIANTS[name]
    for sizes in [(1, 1, 1), (64, 64, 64), (70, 72, 40), (37, 131, 67), (3, 0, 5), (0, 4, 5), (4, 5, 0), (270, 2, 3)]:
        a, b, bias = operands(*sizes, t)
        got = matmul(device.array(a), device.array(b), device.array(bias), variant=variant)
        assert np.array_equal(got.numpy(), exact(a, b, bias)), sizes


@pytest.mark.parametrize("name", VARIANTS)
def test_no_variant_races_or_strays(name):
    t, variant = VARIANTS[name]
    a, b, bias = operands(66, 136, 33, t)
    got = np.zeros((66, 33), t.dtype)
    program = ci.open_device("interpreter").compile(matmul_kernel(t, variant, bias=True), mode="validate")
    program.launch(variant.cubes(66, 33), a, b, bias, got)
    assert np.array_equal(got, exact(a, b, bias))


@pytest.mark.parametrize("name", VARIANTS)
def test_real_compilers_accept_each_variant(tint, nvrtc, name):
    kernel = matmul_kernel(*VARIANTS[name])
    tint(ci.emit(kernel, "wgsl"))
    assert ".entry" in nvrtc(ci.emit(kernel, "cuda"))


@pytest.mark.parametrize("t", [ci.bf16, ci.f64, ci.i8, ci.u32], ids=str)
def test_other_types_multiply_as_numpy_does(device, t):
    if t.name not in device.features:
        pytest.skip(f"{device.backend} lacks {t}")
    a, b, _ = operands(5, 33, 9, t)
    a = a * t.dtype.type(50)
    want = exact(a, b) if t.is_float else a @ b
    assert np.array_equal(matmul(device.array(a), device.array(b)).numpy(), want)


def test_halves_are_summed_in_f32(device):
    a, b = np.ones((1, 4096), np.float16), np.ones((4096, 1), np.float16)
    assert matmul(device.array(a), device.array(b)).numpy().tolist() == [[4096]]


def test_nan_and_infinity_stay_in_their_rows_and_columns(device):
    a, b = np.ones((5, 7), np.float32), np.ones((7, 6), np.float32)
    a[1, 6], b[6, 2] = np.nan, np.inf
    out = device.empty((5, 6), ci.f32)
    assert matmul(device.array(a), device.array(b), out=out) is out
    with np.errstate(invalid="ignore"):
        assert np.array_equal(out.numpy(), a @ b, equal_nan=True)


def test_a_large_product_is_tuned_and_right(device):
    if device.backend not in ("opencl", "cuda"):
        pytest.skip("tuning is slow on devices that are not there for speed")
    a, b, bias = operands(520, 300, 523)
    assert np.array_equal(matmul(*map(device.array, (a, b, bias[None]))).numpy(), exact(a, b, bias))


def test_wrong_arguments_are_refused(device):
    def zeros(*shape, t=ci.f32):
        return device.zeros(shape, t)

    square = zeros(4, 4)
    cases = {
        "shapes": (square, zeros(3, 4)),
        r"\(m, k\)": (zeros(4), square),
        "b has dtype": (square, zeros(4, 4, t=ci.f16)),
        "bool": (zeros(4, 4, t=ci.bool_),) * 2,
        "a must be a DeviceArray": (np.zeros((4, 4), np.float32), square),
        "bias must have shape": (square, square, zeros(4, 4)),
        "out must have shape": (square, square, None, zeros(16)),
        "out has dtype": (square, square, None, zeros(4, 4, t=ci.i32)),
        "out": (square, zeros(4, 4), None, square),
    }
    if device.backend != "interpreter":
        cases["another device"] = square, ci.open_device("interpreter").zeros((4, 4), ci.f32)
    for message, arguments in cases.items():
        with pytest.raises(ci.LaunchError, match=message):
            matmul(*arguments)
