"""What can be fuzzed, by name."""

import functools

from cubeir_backends.cuda.target import TARGET as CUDA
from cubeir_backends.wgsl.target import TARGET as WGSL
from tests.drivers.devices import open_test_device
from tests.fuzz import oracle
from tests.fuzz.expressions import Profile

JUDGES = {"tint": WGSL, "nvrtc": CUDA}


def subject(name):
    """The profile of the kernels for "passes", a judge or a test device, and a function from case to failure."""
    if name == "passes":
        return Profile.of(oracle.INTERPRETER), oracle.try_passes
    if target := JUDGES.get(name):
        profile = Profile(target.DEFAULT_FEATURES | {"exact_divide"}, approximates=True)
        return profile, functools.partial(oracle.try_optimized_and_not, oracle.check_source, target.NAME)
    device = open_test_device(name)
    return Profile.of(device), functools.partial(oracle.try_optimized_and_not, oracle.check_device, device)
