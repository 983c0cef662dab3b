import pytest

DIVERGENT_BARRIER = """
@compute @workgroup_size(8)
fn main(@builtin(local_invocation_index) unit: u32) {
    if unit < 4 { workgroupBarrier(); }
}
"""
HALF_FMA = """
#include <cuda_fp16.h>
#include <cuda_bf16.h>
extern "C" __global__ void square(__half* x, float* y) { x[0] = __hfma(x[0], x[0], x[1]); y[0] = y[1] * y[2] + y[3]; }
"""


def test_tint_takes_the_standard_extensions(tint):
    tint("enable f16; enable subgroups;\n@compute @workgroup_size(8) fn main() { _ = subgroupAdd(1h); }")


def test_tint_refuses_a_divergent_barrier(tint):
    with pytest.raises(AssertionError, match="uniform control flow"):
        tint(DIVERGENT_BARRIER)


def test_nvrtc_finds_its_headers_and_follows_flags(nvrtc):
    assert "fma.rn.f32" in nvrtc(HALF_FMA)
    assert "fma.rn.f32" not in nvrtc(HALF_FMA, ["--fmad=false"])


def test_nvrtc_refuses_wrong_source(nvrtc):
    with pytest.raises(AssertionError, match="nothing"):
        nvrtc("__global__ void wrong(int* x) { *x = nothing; }")
