"""Compiling CUDA C with NVRTC. This needs neither a GPU nor its driver."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from cubeir.errors import BackendError

from ..runtime import cached_binary

_INSTALL_HINT = "Install cubeir's extra `cuda`, which brings NVRTC and CUDA's headers."


def compile_cubin(source: str, flags: Sequence[str], arch: str) -> bytes:
    """Give machine code for an `arch` such as "sm_90", or PTX, ended by a zero byte, for one such as "compute_90"."""
    nvrtc = library()
    options = [option.encode() for option in (f"--gpu-architecture={arch}", *_include_options(), *flags)]
    program = _checked(nvrtc.nvrtcCreateProgram(source.encode(), b"kernel.cu", 0, [], []))
    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
        if status:
            log = _fetch(program, "ProgramLog").rstrip(b"\0").decode(errors="replace")
            raise BackendError(f"NVRTC cannot compile for {arch} ({status.name}):\n{log}")
        return _fetch(program, "CUBIN" if arch.startswith("sm_") else "PTX")
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def compile_cached(source: str, flags: Sequence[str], arch: str) -> bytes:
    """Compile for a device, through the disk cache. One that is newer than NVRTC gets PTX for its driver to finish."""
    nvrtc = library()
    newest = max(_checked(nvrtc.nvrtcGetSupportedArchs()))
    if int(arch.removeprefix("sm_").removesuffix("a")) > newest:
        arch = f"compute_{newest}"
    key = ["nvrtc", str(nvrtc.nvrtcVersion()[1:]), arch, *flags, source]
    return cached_binary(key, lambda: compile_cubin(source, flags, arch))


@cache
def library() -> Any:
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()  # loads the shared library
    except (ImportError, OSError, RuntimeError) as error:
        raise BackendError(f"cannot load NVRTC: {error}", hint=_INSTALL_HINT) from error
    return nvrtc


@cache
def _include_options() -> list[str]:
    """Only kernels with f16 or bf16 include headers, so a missing folder is left for NVRTC to report."""
    from cuda.pathfinder import find_nvidia_header_directory

    folders = (find_nvidia_header_directory(name) for name in ("cudart", "cccl"))
    return [f"--include-path={folder}" for folder in folders if folder]


def _checked(result: tuple[Any, ...]) -> Any:
    if result[0]:
        raise BackendError(f"NVRTC failed: {result[0].name}")
    return result[-1]


def _fetch(program: Any, part: str) -> bytes:
    nvrtc = library()
    data = bytes(_checked(getattr(nvrtc, f"nvrtcGet{part}Size")(program)))
    _checked(getattr(nvrtc, f"nvrtcGet{part}")(program, data))
    return data
