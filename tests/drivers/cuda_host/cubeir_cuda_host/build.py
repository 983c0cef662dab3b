"""Builds the stand-in driver, and CUDA source for it, with g++. Results are kept on disk by their inputs."""

import functools
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from cubeir.errors import BackendError

NATIVE = Path(__file__).with_name("native")
COMMON_FLAGS = ["-std=c++17", "-fno-strict-aliasing", "-shared", "-fPIC", "-pipe", "-U_FORTIFY_SOURCE"]
KERNEL_FLAGS = ["-O1", "-ffp-contract=off", "-fno-exceptions", "-fvisibility=hidden", "-w", "-include", "device.h"]
UBSAN_FLAGS = ["-fsanitize=undefined,float-cast-overflow"]

KERNEL = re.compile(r"^extern \"C\" __global__ void\s+(?:__launch_bounds__\((\d+)[^)]*\)\s*)?(\w+)\s*\(", re.MULTILINE)
DYNAMIC_SHARED = re.compile(r"^ *extern __shared__ [^;]*?(\w+)\[\];", re.MULTILINE)


def build_driver(pycuda_extension: Path, cuda_headers: str) -> Path:
    """Gives libcuda.so.1. It has every function that pycuda links to; those not written say "not supported"."""
    imports = sorted(set(re.findall(rb"\0(cu[A-Z]\w+)(?=\0)", pycuda_extension.read_bytes())))
    stubs = "".join(f'extern "C" [[gnu::weak]] int {name.decode()}() {{ return 801; }}\n' for name in imports)
    sources = [str(NATIVE / "driver.cpp"), str(NATIVE / "grid.cpp")]
    return _build(stubs, ["-O2", f"-I{cuda_headers}", "-Wl,-soname,libcuda.so.1", *sources])


def compile_for_host(source: str, flags: Sequence[str], arch: str) -> bytes:
    """The launcher's compile step. Gives the path of a library, built under UBSan if CUBEIR_TEST_UBSAN is set."""
    dynamic = DYNAMIC_SHARED.search(source)
    lines = [source.replace("extern __shared__", "extern")]
    if dynamic:
        lines.append(f"__align__(1024) unsigned char {dynamic[1]}[stand_in::shared_limit];")
    for max_units, name in KERNEL.findall(source):
        lines.append(
            f'extern "C" [[gnu::visibility("default")]] const stand_in::Kernel stand_in_kernel_{name} = '
            f"stand_in::Entry<{name}>::describe({max_units or 1024}, {dynamic[1] if dynamic else 'nullptr'});"
        )
    checks = UBSAN_FLAGS if os.environ.get("CUBEIR_TEST_UBSAN") else ["-nodefaultlibs", "-lm", "-lc", "-lgcc"]
    return bytes(_build("\n".join(lines), [*KERNEL_FLAGS, *checks])) + b"\0"


def _build(source: str, flags: list[str]) -> Path:
    folder = platformdirs.user_cache_path("cubeir-drivers") / "cuda-host"
    library = folder / f"{hashlib.sha256(repr((_native_digest(), source, flags)).encode()).hexdigest()[:32]}.so"
    if library.exists():
        return library
    if not shutil.which("g++"):
        raise BackendError("the cuda-host backend needs g++", hint="Install it, for example with apt-get install g++.")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        Path(scratch, "kernel.cpp").write_text(source, encoding="utf-8")
        command = ["g++", *COMMON_FLAGS, f"-I{NATIVE}", "kernel.cpp", *flags, "-o", "built.so"]
        done = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
        if done.returncode:
            raise BackendError(f"g++ refused the source:\n{done.stderr[:4000]}")
        Path(scratch, "built.so").replace(library)
    return library


@functools.cache
def _native_digest() -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(NATIVE.iterdir()))).hexdigest()
