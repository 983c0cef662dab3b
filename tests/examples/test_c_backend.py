"""The example backend, found through its entry point as any third party's would be."""

import ast
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import cubeir as ci
from tests.drivers.missing import missing
from tests.processes import run_command

EXAMPLES = Path(__file__).parents[2] / "examples"
PUBLIC_MODULES = {"cubeir", "cubeir.passes.lowering", "cubeir_backends.codegen", "cubeir_backends.runtime"}


@pytest.fixture
def device():
    try:
        return ci.open_device("c")
    except ci.BackendError as error:
        missing(f"the C backend: {error}")


def test_it_passes_the_conformance_suite(device, tmp_path):
    printed = run_command([sys.executable, "-m", "cubeir", "conformance", "--backend", "c", "--quick"], tmp_path).stdout
    assert " 0 failed, 0 skipped" in printed


def test_cubes_on_several_threads_keep_their_own_shared_memory(device):
    k = ci.KernelBuilder("reverse", cube_dim=64)
    x, count = k.buffer("x", ci.u32, ci.ReadWrite), k.buffer("count", ci.u32, ci.ReadWrite)
    tile = k.shared(ci.u32, 64)
    tile[k.unit_pos] = x[k.absolute_pos]
    k.sync_cube()
    x[k.absolute_pos] = tile[63 - k.unit_pos]
    count.ref(0).atomic_add(1)
    data, counted = np.arange(64 * 501, dtype=np.uint32), np.zeros(1, np.uint32)
    expected = data.reshape(-1, 64)[:, ::-1].ravel()
    device.compile(k.build()).launch(501, data, counted)
    np.testing.assert_array_equal(data, expected)
    assert counted[0] == data.size


def test_a_large_private_array_outlives_a_barrier(device):
    k = ci.KernelBuilder("hoard", cube_dim=4)
    out, own = k.buffer("out", ci.u32, ci.ReadWrite), k.array(ci.u32, 100_000)
    with k.range(100_000) as i:
        own[i] = i + k.unit_pos
    k.sync_cube()
    out[k.unit_pos] = own[out[k.unit_pos]]
    data = np.array([0, 5, 50_000, 99_999], np.uint32)
    device.compile(k.build()).launch(1, data)
    assert data.tolist() == [0, 6, 50_002, 100_002]


def test_the_templates_own_names_are_free_for_users(device):
    names = ["unit", "Unit", "Arguments", "arguments", "sync_cube", "current", "n", "x", "cube", "sa_handler", "free"]
    k = ci.KernelBuilder("run_cubes", cube_dim=2)
    out, scalars = k.buffer("stack", ci.u32, ci.ReadWrite), [k.scalar(name, ci.u32) for name in names]
    k.sync_cube()
    out[k.unit_pos] = sum(scalars)
    data = np.zeros(2, np.uint32)
    device.compile(k.build()).launch(1, data, *range(len(names)))
    assert data.tolist() == [55, 55]


def test_emitting_needs_neither_numpy_nor_a_compiler_and_running_says_what_to_install(device, tmp_path, monkeypatch):
    script = """
import sys, cubeir as ci
assert "run_cubes" in ci.emit(ci.KernelBuilder("idle").build(), "c") and "numpy" not in sys.modules
try:
    ci.open_device("c")
except ci.BackendError as error:
    print(error)
"""
    monkeypatch.setenv("CC", str(tmp_path / "absent"))
    assert "Install GCC or Clang" in run_command([sys.executable, "-c", script], tmp_path).stdout


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*/cubeir_*/*.py")), ids=lambda path: path.stem)
def test_the_example_packages_import_public_names_only(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            assert {each.name for each in node.names if each.name.startswith("cubeir")} <= {"cubeir"}
        elif isinstance(node, ast.ImportFrom) and (node.module or "").startswith("cubeir"):
            names = {each.name for each in node.names if f"{node.module}.{each.name}" not in PUBLIC_MODULES}
            assert not names or (node.module in PUBLIC_MODULES and names <= set(import_module(node.module).__all__))


def test_a_function_that_cubeir_cannot_write_out_must_be_spelled(device):
    complete = ci.get_backend("c")

    class Sparse(complete.DIALECT):
        SPELLINGS = complete.DIALECT.SPELLINGS | {"exp.f32": None}

    class SparseTarget(type(complete)):
        DIALECT = Sparse

    k = ci.KernelBuilder("grow")
    x = k.buffer("x", ci.f32, ci.ReadWrite)
    x[0] = ci.ops.exp(x[0])
    with pytest.raises(ci.UnsupportedError, match="no exp on f32"):
        SparseTarget().emit(k.build())
