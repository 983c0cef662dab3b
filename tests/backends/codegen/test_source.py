"""What generated source looks like, and what it refuses."""

import re

import numpy as np
import pytest

import cubeir as ci
from cubeir import ops

TARGETS = ["cuda", "opencl", "wgsl"]
TAKEN_NAMES = """
    main exp min select printf clock y1 local global kernel half float4 uint filter class self args vec4 f32 array
    M_PI NULL INFINITY errno linux threadIdx blockDim size_t __x _ as_int barrier get_local_id unit_pos cubes
    floor_div_i32 x_len Arguments
""".split()


def unary(function, t=ci.i32, **options):
    k = ci.KernelBuilder("case", **options)
    x = k.buffer("x", t, ci.ReadWrite)
    x[0] = function(x[0])
    return k.build()


@pytest.mark.parametrize("target", TARGETS)
def test_a_helper_appears_once_and_only_where_it_is_used(target):
    assert "floor_div" not in ci.emit(unary(lambda v: v ^ 5), target)
    source = ci.emit(unary(lambda v: v // (v ^ 5) // (v ^ 6)), target)
    assert len(re.findall(r"floor_div_i32\((int a|a: i32)", source)) == 1


@pytest.mark.parametrize("target", TARGETS)
def test_a_value_used_once_is_inlined_and_a_named_one_keeps_its_name(target):
    source = ci.emit(unary(lambda v: (v * 3 + 1).named("odd one") * 7, ci.u32), target, mode="unchecked")
    assert "odd_one = x[0u] * 3u + 1u;" in source
    assert "x[0u] = odd_one * 7u;" in source


@pytest.mark.parametrize("target", TARGETS)
def test_no_line_grows_with_the_length_of_a_chain(target):
    def chain(v):
        for n in range(500):
            v = -(v ^ n)
        return v

    assert max(map(len, ci.emit(unary(chain), target).splitlines())) < 160


def test_names_that_targets_keep_for_themselves_still_work(device):
    for kernel_name in ("main", "exp", "enqueue"):
        k = ci.KernelBuilder(kernel_name)
        x = k.buffer("x", ci.i32, ci.ReadWrite)
        total = x[0] // x[1]
        for name in TAKEN_NAMES:
            total = ops.min(total + k.scalar(name, ci.i32), 1000).named(name)
        x[0] = total + k.const_array(ci.i32, [0, 5], name="remquo")[k.absolute_pos]
        data = np.array([7, 2], np.int32)
        device.compile(k.build()).launch(1, data, *[1] * len(TAKEN_NAMES))
        assert data[0] == 3 + len(TAKEN_NAMES)


@pytest.mark.parametrize("target", TARGETS)
def test_a_name_cannot_leave_its_identifier_or_comment(target):
    hostile = "a*/ \\\n#error {{ 7*7 }} \u2028"
    k = ci.KernelBuilder(hostile)
    x = k.buffer(hostile, ci.i32, ci.ReadWrite)
    x[0] = (x[0] ^ 1).named(hostile)
    source = ci.emit(k.build(), target)
    assert source.isascii()
    assert not any(part in source for part in ("#error", "*/", "\\", "49", "{{"))


def test_less_than_between_arguments_is_not_read_as_a_template_list(tint):
    k = ci.KernelBuilder("case")
    a, b, c, d = (k.scalar(name, ci.i32) for name in "abcd")
    out = k.buffer("out", ci.vec(ci.i32, 2), ci.ReadWrite)
    out[0] = k.vector([a < b, c > d]).cast(ci.i32)
    out[1] = ops.select(a > c, b < d, a < d).cast(ci.i32)
    tint(ci.emit(k.build(), "wgsl"))


@pytest.mark.parametrize("negate", [lambda v: -v, lambda v: 0 - v, lambda v: v * -1, lambda v: ~v + 1])
def test_cuda_never_negates_in_16_bits_where_the_assembler_would_not_wrap(negate, nvrtc):
    k = ci.KernelBuilder("case")
    x, out = k.buffer("x", ci.i16), k.buffer("out", ci.i32, ci.ReadWrite)
    out[0] = negate(x[0]).cast(ci.i32)
    assert "neg.s16" not in nvrtc(ci.emit(k.build(), "cuda"))


def test_a_written_buffer_is_not_restrict_where_units_meet_at_a_barrier():
    k = ci.KernelBuilder("case", cube_dim=2)
    x, y = k.buffer("x", ci.f32), k.buffer("y", ci.f32, ci.ReadWrite)
    y[k.unit_pos] = x[0]
    k.sync_cube()
    y[2 + k.unit_pos] = y[1 - k.unit_pos]
    source = ci.emit(k.build(), "opencl")
    assert "restrict x" in source
    assert "restrict y" not in source
    assert "CLK_GLOBAL_MEM_FENCE" in source


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("target", TARGETS)
def test_a_missing_type_is_named_whether_or_not_it_would_be_optimised_away(target, optimize):
    kernel = unary(lambda v: v.cast(ci.i64).cast(ci.i32))
    with pytest.raises(ci.UnsupportedError, match=r"(?s)i64.*test_source\.py"):
        ci.emit(kernel, target, optimize=optimize, features=set())


def test_a_missing_index_type_is_named():
    with pytest.raises(ci.UnsupportedError, match="u64"):
        ci.emit(unary(abs, index_type=ci.u64), "wgsl")


def test_planes_need_a_whole_number_of_them_in_the_cube():
    kernel = unary(ops.plane_sum, cube_dim=48)
    with pytest.raises(ci.UnsupportedError, match=r"\(32\).*48"):
        ci.emit(kernel, "cuda")
    assert "subgroup" not in ci.emit(kernel, "wgsl", features=set())


def test_features_are_a_set_of_strings():
    with pytest.raises(ci.CubeError, match="set of strings"):
        ci.emit(unary(abs), "wgsl", features="f64")


def test_a_shared_index_that_relies_on_wrapping_still_wraps(device):
    k = ci.KernelBuilder("case", cube_dim=4)
    out, ring = k.buffer("out", ci.u32, ci.ReadWrite), k.shared(ci.u32, 4)
    ring[k.unit_pos] = k.unit_pos * 10
    k.sync_cube()
    out[k.unit_pos] = ring[k.unit_pos + 0xFFFFFFFF]
    got = np.zeros(4, np.uint32)
    device.compile(k.build()).launch(1, got)
    assert got.tolist() == [0, 0, 10, 20]
