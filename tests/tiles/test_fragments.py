import numpy as np
import pytest

import cubeir as ci
from cubeir import tiles
from tests.tiles.modes import strictest_quick_mode

UNIT, PLANE, CUBE = tiles.TileScope
HOPPER = {"tensor_cores", "warpgroup_mma", "subgroups"}


def product(t, shape, scope, acc_type=ci.f32, checked=True, units=64, **layout):
    """Each unit, plane or cube computes `a @ b + c`, by way of a shared tile, into rows of its own."""
    (m, n, inner), k = shape, ci.KernelBuilder("product", 1 if scope is UNIT else units)
    tensors = k.tensor("a", t, 2), k.tensor("b", t, 2), k.tensor("c", acc_type, 2)
    out = k.tensor("out", acc_type, 2, ci.ReadWrite)
    owner = k.plane_pos if scope is PLANE else 0
    fragments = []
    for tensor, size, role in zip(tensors, [(m, inner), (inner, n), (m, n)], ["lhs", "rhs", "acc"], strict=True):
        config = tiles.StageMemoryConfig(tensor.item_type, size, **({} if role == "acc" else layout))
        stage = tiles.SharedStageFamily(tiles.Strided()).create(k, 16, config)
        stage.load(tensor, (0, 0))
        k.sync_cube()
        fragments.append(tiles.fragment(k, tensor.item_type, size, role, scope))
        fragments[-1].copy_from(stage.tile((k.cube_pos, 0), scope, checked=checked))
    lhs, rhs, acc = fragments
    acc.mma(lhs, rhs)
    acc.store(out, (owner * m, 0))
    return k.build()


def factors(t, shape, acc_type=ci.f32):
    (m, n, inner), rng = shape, np.random.default_rng(0)
    a, b, c = (rng.integers(-3, 4, size) for size in [(m, inner), (inner, n), (m, n)])
    return (a.astype(t.dtype), b.astype(t.dtype), c.astype(acc_type.dtype)), a @ b + c


SWIZZLED = {"vector_size": 8, "swizzle": 64}
CASES = {
    "unit": (ci.f32, (3, 8, 4), UNIT, ci.f32, {"vector_size": 2}),
    "unit from columns": (ci.f16, (4, 6, 2), UNIT, ci.f32, {"vector_size": 2, "matrix_layout": "col_major"}),
    "plane f16": (ci.f16, (32, 16, 32), PLANE, ci.f32, SWIZZLED),
    "plane f16 unchecked": (ci.f16, (16, 32, 32), PLANE, ci.f32, SWIZZLED | {"checked": False}),
    "plane bf16 from columns": (ci.bf16, (16, 32, 16), PLANE, ci.f32, SWIZZLED | {"matrix_layout": "col_major"}),
    "plane f16 by elements": (ci.f16, (16, 8, 16), PLANE, ci.f16, {}),
    "plane tf32": (ci.tf32, (16, 16, 16), PLANE, ci.f32, {"vector_size": 4}),
    "plane odd integers": (ci.i8, (5, 3, 7), PLANE, ci.i32, {}),
    "cube": (ci.f32, (9, 10, 3), CUBE, ci.f32, {}),
    "cube that is not whole planes": (ci.f32, (4, 6, 3), CUBE, ci.f32, {"units": 5}),
}


@pytest.mark.parametrize("case", CASES)
def test_fragments_multiply_alike_for_any_plane_size(device, case):
    t, shape, scope, acc_type, layout = CASES[case]
    program = device.compile(product(t, shape, scope, acc_type, **layout), mode=strictest_quick_mode(device))
    owners = 64 // program.plane_dim if scope is PLANE else 1
    inputs, want = factors(t, shape, acc_type)
    for rows, columns in [(owners * shape[0], shape[1]), (shape[0] - 1, shape[1] - 1)]:
        got = np.full((rows, columns), 99, acc_type.dtype)
        program.launch(1, *inputs, got)
        assert np.array_equal(got, np.tile(want, (owners, 1))[:rows, :columns])


@pytest.mark.parametrize("case", CASES)
def test_fragments_survive_the_text_format_and_the_optimiser(case):
    t, shape, scope, acc_type, layout = CASES[case]
    kernel = product(t, shape, scope, acc_type, **layout)
    assert ci.parse(str(kernel)) == kernel
    inputs, want = factors(t, shape, acc_type)
    got = np.zeros(want.shape, acc_type.dtype)
    ci.open_device("interpreter").compile(ci.optimize(kernel), mode="validate").launch(1, *inputs, got)
    assert np.array_equal(got, want)


@pytest.mark.parametrize(
    ("case", "instructions"),
    [
        ("plane f16 unchecked", ["mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", "ldmatrix", "x4.trans"]),
        ("plane bf16 from columns", ["mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"]),
        ("plane f16 by elements", ["mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"]),
        ("plane tf32", ["mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"]),
    ],
)
def test_a_planes_fragments_compile_to_tensor_core_instructions(nvrtc, tint, case, instructions):
    t, shape, scope, acc_type, layout = CASES[case]
    kernel = product(t, shape, scope, acc_type, **layout)
    ptx = nvrtc(ci.emit(kernel, "cuda"))
    assert all(instruction in ptx for instruction in instructions)
    assert "tensor_cores" in ci.interface(kernel, "cuda")["features"]
    assert "mma.sync" not in ci.emit(kernel, "cuda", features={"subgroups"})
    tint(ci.emit(kernel, "wgsl"))


def test_a_cubes_product_of_swizzled_stages_compiles_to_wgmma_and_asynchronous_copies(nvrtc):
    variant = ci.kernels.StagedMatmul((64, 64, 64), (1, 1), (1, 1), depth=64, stages=2, scope=CUBE)
    kernel = ci.kernels.matmul_kernel(ci.f16, variant)
    ptx = nvrtc(ci.emit(kernel, "cuda", features=HOPPER), arch="compute_90a")
    assert "wgmma.mma_async.sync.aligned.m64n64k16" in ptx
    assert "cp.async.cg.shared.global" in ptx
    assert "wgmma" not in ci.emit(kernel, "cuda")


@pytest.mark.parametrize("scope", tiles.TileScope)
@pytest.mark.parametrize("role", ["lhs", "rhs", "acc"])
def test_a_fragment_goes_back_into_a_shared_tile_with_a_cast(device, role, scope):
    k = ci.KernelBuilder("round_trip", 1 if scope is UNIT else 32)
    matrix, out = k.tensor("matrix", ci.f32, 2), k.tensor("out", ci.f32, 2, ci.ReadWrite)
    config = tiles.StageMemoryConfig(ci.f32, (2, 4), (3, 1), vector_size=2)
    stage = tiles.SharedStageFamily(tiles.Contiguous()).create(k, 16, config)
    stage.load(matrix, (0, 0))
    k.sync_cube()
    with k.if_(k.plane_pos == 0 if scope is PLANE else True):
        held = tiles.fragment(k, ci.i32, (2, 4), role, scope)
        held.copy_from(stage.tile((0, 0), scope))
        stage.tile((1, 0), scope).copy_from(held)
        stage.tile((2, 0), scope).copy_from(tiles.OptionalStage(ci.ComptimeOption.none()).tile((0, 0), scope))
    k.sync_cube()
    with k.range(k.unit_pos, 24, k.cube_dim) as i:
        out[i // 4, i % 4] = stage.as_stage_tile(scope)[i // 4, i % 4]
    source, got = np.arange(24, dtype=np.float32).reshape(6, 4) + 0.5, np.zeros((6, 4), np.float32)
    device.compile(k.build(), mode=strictest_quick_mode(device)).launch(1, source, got)
    assert np.array_equal(got, np.vstack([source[:2], np.trunc(source[:2]), np.zeros((2, 4))]))


@pytest.mark.parametrize("scope", tiles.TileScope)
def test_a_product_that_cannot_work_is_refused(scope):
    k = ci.KernelBuilder("k", 32)
    lhs, rhs, acc = (tiles.fragment(k, ci.f32, (4, 4), role, scope) for role in ("lhs", "rhs", "acc"))
    with pytest.raises(ci.IRError, match="an lhs times an rhs"):
        acc.mma(rhs, lhs)
    with pytest.raises(ci.IRError, match="4×4 and 2×4"):
        acc.mma(lhs, tiles.fragment(k, ci.f32, (2, 4), "rhs", scope))
    with pytest.raises(ci.IRError, match="all floats or all integers"):
        acc.mma(lhs, tiles.fragment(k, ci.i32, (4, 4), "rhs", scope))
    with pytest.raises(ci.IRError, match="role"):
        tiles.fragment(k, ci.f32, (4, 4), "left", scope)
    with pytest.raises(ci.IRError, match="shape"):
        acc.copy_from(tiles.fragment(k, ci.f32, (2, 4), "acc", scope))


def test_a_planes_fragment_needs_whole_planes_in_uniform_flow():
    k = ci.KernelBuilder("k", 48)
    out, acc = k.tensor("out", ci.f32, 2, ci.ReadWrite), tiles.fragment(k, ci.f32, (4, 4), "acc", PLANE)
    acc.store(out, (0, 0))
    with pytest.raises(ci.UnsupportedError, match="multiple of plane_dim"):
        ci.emit(k.build(), "cuda")
    acc.store(out, (k.unit_pos, 0))
    with pytest.raises(ci.IRError, match="uniform"):
        k.build()


def test_a_units_fragment_has_elements_at_known_places(device):
    k = ci.KernelBuilder("k")
    out, held = k.tensor("out", ci.i32, 2, ci.ReadWrite), tiles.fragment(k, ci.i32, (2, 4), "rhs", UNIT)
    held[0, 1] = 7
    held[1, 2] = held[0, 1] + 1
    held.store(out, (0, 0))
    got = np.ones((2, 4), np.int32)
    device.compile(k.build()).launch(1, got)
    assert got.tolist() == [[0, 7, 0, 0], [0, 0, 8, 0]]
    with pytest.raises(ci.IRError, match="known while building"):
        held[k.unit_pos, 0]
