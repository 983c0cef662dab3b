"""Loads the stand-in driver into this process, where pycuda then takes it for libcuda.so.1."""

import contextlib
import ctypes
import functools
import importlib.util
from collections.abc import Iterator
from pathlib import Path

from cubeir.errors import BackendError

from .build import build_driver


@contextlib.contextmanager
def visible_devices() -> Iterator[None]:
    """Shows the stand-in's devices to this thread. At any other time it says that there is no GPU."""
    driver = _load()
    driver.standInShowDevices(True)
    try:
        yield
    finally:
        driver.standInShowDevices(False)


@functools.cache
def _load() -> ctypes.CDLL:
    with contextlib.suppress(OSError):
        ctypes.CDLL("libcuda.so.1")
        raise BackendError("the stand-in cannot share a process with NVIDIA's driver", hint="Use the cuda backend.")
    if not (pycuda := importlib.util.find_spec("pycuda")) or not pycuda.origin:
        raise BackendError("the cuda-host backend needs pycuda", hint="Run under scripts/with-drivers.")
    from cuda.pathfinder import find_nvidia_header_directory

    extension = next(Path(pycuda.origin).parent.glob("_driver.*"))
    return ctypes.CDLL(str(build_driver(extension, find_nvidia_header_directory("cudart"))), ctypes.RTLD_GLOBAL)
