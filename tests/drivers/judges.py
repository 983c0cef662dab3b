"""The real compilers, as judges of generated source. Neither needs a GPU."""

import atexit
import functools
import json
import shutil
import subprocess
from pathlib import Path

from tests.drivers.missing import missing


def tint(source):
    """Fails unless Tint, the WGSL compiler of Chrome, accepts `source`."""
    __tracebackhide__ = True
    process = _tint_process()
    print(json.dumps(source), file=process.stdin, flush=True)
    errors = json.loads(process.stdout.readline())
    assert not errors, "\n".join(errors)


@functools.cache
def _tint_process():
    if not shutil.which("node"):
        missing("Tint needs Node.js")
    script = Path(__file__).with_name("tint.mjs")
    process = subprocess.Popen(["node", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")
    atexit.register(process.communicate)
    if not process.stdout.readline():
        missing("Tint needs the npm package webgpu")
    return process


def nvrtc(source, flags=(), arch="compute_80"):
    """Gives the PTX of CUDA `source`, and fails unless NVRTC accepts it."""
    __tracebackhide__ = True
    try:
        from cuda.bindings import nvrtc as library
        from cuda.pathfinder import find_nvidia_header_directory

        library.nvrtcVersion()
    except (ImportError, RuntimeError) as error:
        missing(f"NVRTC does not load: {error}")
    options = [f"--gpu-architecture={arch}", f"--include-path={find_nvidia_header_directory('cudart')}", *flags]
    _, program = library.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], [])
    try:
        (status,) = library.nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
        log = _read(program, library.nvrtcGetProgramLogSize, library.nvrtcGetProgramLog)
        assert status == library.nvrtcResult.NVRTC_SUCCESS, log
        return _read(program, library.nvrtcGetPTXSize, library.nvrtcGetPTX)
    finally:
        library.nvrtcDestroyProgram(program)


def _read(program, get_size, get_text):
    text = bytearray(get_size(program)[1])
    get_text(program, text)
    return text.rstrip(b"\0").decode()
