"""The stand-in driver, tried with hand-written CUDA through bare pycuda."""

import struct
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

from tests.drivers.devices import open_test_device


@pytest.fixture
def cuda():
    device = open_test_device("cuda-host")
    from pycuda import driver

    with device.current:
        yield driver


@pytest.fixture
def load(cuda):
    from cubeir_cuda_host.build import compile_for_host

    def load(params, body, top=""):
        source = f'{top}\nextern "C" __global__ void __launch_bounds__(256) test({params}) {{\n{body}\n}}'
        return cuda.module_from_buffer(compile_for_host(source, [], "sm_75")).get_function("test")

    return load


@pytest.fixture
def run(cuda, load):
    """Runs `body` with `data` as `x`, and gives what is left there."""

    def run(body, data, c_type="int", top="", block=(64, 1, 1), grid=(1, 1, 1), shared=0):
        data = np.array(data, np.int32) if c_type == "int" else data.copy()
        function = load(f"{c_type}* x", f"const unsigned i = threadIdx.x;\n{body}", top)
        function.set_attribute(cuda.function_attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES, shared)
        function(cuda.InOut(data), block=block, grid=grid, shared=shared)
        return data

    return run


def test_every_unit_of_a_grid_runs_once(run):
    body = """const unsigned cube = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
              const unsigned n = cube * 24 + i + 2 * (threadIdx.y + 3 * threadIdx.z);
              atomicAdd(x + n, int(n));"""
    assert run(body, np.zeros(720), block=(2, 3, 4), grid=(5, 3, 2)).tolist() == list(range(720))


def test_a_barrier_orders_shared_memory(run):
    body = "__shared__ int s[64]; s[i] = x[blockIdx.x * 64 + i]; __syncthreads(); x[blockIdx.x * 64 + i] = s[63 - i];"
    assert run(body, range(128), grid=(2, 1, 1)).tolist() == [*range(63, -1, -1), *range(127, 63, -1)]


def test_shared_memory_starts_as_garbage_in_each_cube(run):
    seen = run("__shared__ int s[1]; x[blockIdx.x] = s[0]; s[0] = 0;", [0, 0], block=(1, 1, 1), grid=(2, 1, 1))
    assert seen.all()


def test_dynamic_shared_memory_must_be_asked_for(cuda, run):
    body = """extern __shared__ __align__(1024) unsigned char memory[];
              memory[60000 + i] = i; __syncthreads(); x[i] = memory[60063 - i];"""
    assert run(body, np.zeros(64), shared=60064).tolist() == list(range(63, -1, -1))
    with pytest.raises(cuda.LaunchError, match="dynamic shared memory"):
        run(body, np.zeros(64), shared=60000)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("__shfl_sync(~0u, x[i], 3)", [3] * 32 + [35] * 32),
        ("__shfl_xor_sync(~0u, x[i], 5)", [n ^ 5 for n in range(64)]),
        ("__ballot_sync(~0u, i % 33 == 2)", [4] * 32 + [8] * 32),
        ("__any_sync(~0u, i == 40)", [0] * 32 + [1] * 32),
        ("__all_sync(~0u, i != 40)", [1] * 32 + [0] * 32),
        ("i < 32 ? __shfl_xor_sync(~0u, __shfl_sync(~0u, i, 31 - i), 1) : 0", [n ^ 30 for n in range(32)] + [0] * 32),
    ],
)
def test_warps_have_32_lanes(run, expression, expected):
    assert run(f"x[i] = {expression};", range(64)).tolist() == expected


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ("if (i < 5) __syncthreads();", "deadlock"),
        ("if (i != 5) __syncwarp();", "deadlock"),
        ("if (i < 5) __syncthreads();\nelse __syncthreads();", "divergent barrier"),
        ("float4 v; memcpy(&v, __builtin_assume_aligned(x + 1, 16), 16); x[0] = v.x;", "misaligned"),
    ],
)
def test_a_wrong_kernel_is_an_error_and_the_next_one_runs(cuda, run, body, fault):
    with pytest.raises(cuda.LaunchError, match=fault):
        run(body, np.zeros(64))
    assert run("__syncthreads(); x[i] = 1;", np.zeros(64)).sum() == 64


@pytest.mark.parametrize("body", ["x[0] = x[1] + 1;", "x[0] = ((int4*)(x + 1))->y;", "x[0] = int(x[1] * 4.0f);"])
def test_ubsan_turns_undefined_behaviour_into_an_error(cuda, run, monkeypatch, body):
    monkeypatch.setenv("CUBEIR_TEST_UBSAN", "1")
    assert run("x[i] = 1;", np.zeros(64)).sum() == 64
    with pytest.raises(cuda.LaunchError, match="undefined behaviour"):
        run(body, [2**31 - 1] * 8)


@pytest.mark.parametrize(
    ("dtype", "header", "there", "back"),
    [
        (np.float16, "cuda_fp16.h", "__float2half_rn", "__half2float"),
        (ml_dtypes.bfloat16, "cuda_bf16.h", "__float2bfloat16_rn", "__bfloat162float"),
    ],
)
def test_narrow_floats_round_as_in_numpy(run, dtype, header, there, back):
    ties = np.arange(1 << 20, dtype=np.uint32) << 12
    floats = np.concatenate([ties - 1, ties, ties + 1]).view(np.float32)
    body = f"float& v = x[blockIdx.x * 64 + i]; v = {back}({there}(v));"
    got = run(body, floats, "float", f"#include <{header}>", grid=(floats.size // 64, 1, 1))
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(got, floats.astype(dtype).astype(np.float32))


@pytest.mark.parametrize(("addend", "expected"), [(2.0**-100, 1.1640625), (0, 1.15625)])
def test_bf16_fma_rounds_once(run, addend, expected):
    # 1.03125 * 1.125 lies halfway between two bf16 numbers, so the least addend decides.
    data = np.array([1.03125, 1.125, addend], ml_dtypes.bfloat16).view(np.uint16)
    got = run("x[0] = __hfma(x[0], x[1], x[2]);", data, "__nv_bfloat16", "#include <cuda_bf16.h>", block=(1, 1, 1))
    assert float(got.view(ml_dtypes.bfloat16)[0]) == expected


def test_arguments_lie_at_their_own_alignment_and_are_checked(cuda, load):
    function = load("char a, int4 b, int* x, short c", "x[0] = a + b.w + c;")
    memory = cuda.mem_alloc(4)

    def launch(address, padding=b""):
        block = struct.pack("<b15x4iQh", 1, 0, 0, 0, 20, address, 300) + padding
        function._launch_kernel((1,), (1,), block, 0, None)
        return cuda.from_device(memory, 1, np.int32)[0]

    assert launch(int(memory)) == 321
    with pytest.raises(cuda.LaunchError, match="do not match"):
        launch(int(memory), padding=bytes(6))
    with pytest.raises(cuda.LaunchError, match="no memory of this device"):
        launch(int(memory) + 8)


@pytest.mark.parametrize("shape", [{"block": (257, 1, 1)}, {"grid": (1, 65536, 1)}, {"grid": (0, 1, 1)}])
def test_a_launch_past_the_limits_is_refused(cuda, run, shape):
    with pytest.raises(cuda.LogicError, match="invalid argument"):
        run("", [0], **shape)


def test_memory_is_bounded(cuda):
    with pytest.raises(cuda.MemoryError):
        cuda.mem_alloc(1 << 40)
    with pytest.raises(cuda.LogicError, match="invalid argument"):
        cuda.memcpy_htod(cuda.mem_alloc(8), bytes(9))


@pytest.mark.parametrize("order", [("cuda", "cuda-host", "cuda"), ("cuda-host", "cuda", "cuda-host:1")])
def test_the_stand_in_does_not_pass_for_a_gpu(cuda, order):
    script = f"""
import cubeir as ci
for name in {order}:
    try:
        print(ci.open_device(name).zeros(2, ci.i32).numpy().tolist())
    except ci.BackendError:
        print("refused")
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert printed == ["refused" if name == "cuda" else "[0, 0]" for name in order]
