"""The devices that tests run on. CUBEIR_TEST_DEVICES narrows them, for example to `interpreter,pocl`."""

import ctypes.util
import functools
import os

import pytest

import cubeir as ci
from tests.drivers.missing import missing

_CUDA = "cuda" if ctypes.util.find_library("cuda") else "cuda-host"
NAMES = os.environ.get("CUBEIR_TEST_DEVICES", f"interpreter,opencl,pocl,wgsl,{_CUDA}").lower().split(",")


@functools.cache
def open_test_device(name):
    """Opens a device by its backend's name, or "pocl" for PoCL's place among the OpenCL devices."""
    if name not in NAMES:
        pytest.skip(f"{name} is not among the devices under test ({', '.join(NAMES)})")
    try:
        return ci.open_device(_pocl_name() if name == "pocl" else name)
    except ci.BackendError as error:
        missing(str(error))


def _pocl_name():
    ci.open_device("opencl")
    import pyopencl

    platforms = [platform.name for platform in pyopencl.get_platforms() for _ in platform.get_devices()]
    if "Portable Computing Language" not in platforms:
        missing("PoCL is not installed")
    return f"opencl:{platforms.index('Portable Computing Language')}"
