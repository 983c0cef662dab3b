"""The real compilers, as judges of generated source. Neither needs a GPU."""

import atexit
import functools
import json
import shutil
import subprocess
from pathlib import Path

from cubeir import BackendError
from cubeir_backends.cuda.nvrtc import compile_cubin, library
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
    """Gives the PTX of CUDA `source` for an `arch` of the form compute_NN, and fails unless NVRTC accepts it."""
    __tracebackhide__ = True
    try:
        library()
    except BackendError as error:
        missing(str(error))
    try:
        return compile_cubin(source, flags, arch).rstrip(b"\0").decode()
    except BackendError as error:
        raise AssertionError(str(error)) from None
