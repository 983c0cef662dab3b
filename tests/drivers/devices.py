"""The devices that tests run on. CUBEIR_TEST_DEVICES narrows them, for example to `interpreter,pocl`."""

import functools
import itertools
import os
import shutil

import pytest

import cubeir as ci
from tests.drivers.missing import missing

_CUDA = "cuda" if shutil.which("nvidia-smi") else "cuda-host"
NAMES = os.environ.get("CUBEIR_TEST_DEVICES", f"interpreter,opencl,pocl,wgsl,{_CUDA}").lower().split(",")


@functools.cache
def open_test_device(name):
    """Opens a device by its backend's name, or "pocl" for PoCL's place among the OpenCL devices."""
    if name not in NAMES:
        pytest.skip(f"{name} is not among the devices under test ({', '.join(NAMES)})")
    try:
        return ci.open_device(product_name(name))
    except ci.BackendError as error:
        missing(f"{name}: {error}")


def product_name(name):
    """Gives what ci.open_device and CUBEIR_BACKEND call a test device."""
    if name != "pocl":
        return name
    for index in itertools.count():
        # Past the last device comes a BackendError.
        if ci.open_device(f"opencl:{index}").name.startswith(("pthread-", "cpu-")):
            return f"opencl:{index}"
