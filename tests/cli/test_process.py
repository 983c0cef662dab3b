"""What shows only in a process of its own: pipes, terminals and imports."""

import os
import re
import subprocess
import sys
from importlib.metadata import version

import pytest

from tests.cli.helpers import cubeir
from tests.processes import run_command
from tests.text.samples import FOLDER, SAMPLES, with_body

COMMAND = [sys.executable, "-m", "cubeir"]


def test_version_and_help():
    assert cubeir("--version").out == f"cubeir {version('cubeir')}\n"
    for command in ("emit", "opt", "check", "run", "devices", "conformance"):
        assert f"    {command}" in cubeir("--help").out
        assert f"example:\n  cubeir {command} " in cubeir(command, "--help").out


def test_emitting_imports_neither_numpy_nor_a_driver(tmp_path):
    done = run_command([*COMMAND, "emit", FOLDER / "saxpy.cube", "-b", "opencl"], tmp_path, PYTHONPROFILEIMPORTTIME="1")
    imported = set(re.findall(r"\| +([\w.]+)$", done.stderr, re.MULTILINE))
    assert "cubeir.text.parser" in imported
    assert not imported & {"numpy", "pyopencl", "pycuda", "wgpu", "pytest"}


def test_a_reader_that_leaves_early_causes_no_message():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "opt", "-"], **pipes) as process:
        process.stdout.close()
        process.stdin.write(with_body("store %x, 0, 1").encode())
        process.stdin.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_it_is_turned_off(no_color, coloured):
    screen, terminal = pytest.importorskip("pty").openpty()
    command = [*COMMAND, "opt", FOLDER / "canonical.cube", "--passes="]
    subprocess.run(command, stdout=terminal, env=os.environ | {"NO_COLOR": no_color, "TERM": "xterm"}, check=True)
    shown = ""
    while not shown.endswith("\n}\n"):
        shown = (shown + os.read(screen, 1 << 16).decode()).replace("\r", "")
    os.close(screen)
    os.close(terminal)
    assert ("\x1b[" in shown) == coloured
    assert re.sub(r"\x1b\[\d+m", "", shown) == SAMPLES["canonical"]
