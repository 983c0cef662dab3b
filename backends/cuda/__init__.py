"""CUDA C, compiled by NVRTC and launched through pycuda."""

from collections.abc import Callable, Sequence

from ..builtin import BuiltinBackend

Compiler = Callable[[str, Sequence[str], str], bytes]


class CudaBackend(BuiltinBackend):
    """CUDA, with a compile step that can be replaced.

    `compile(source, flags, arch)` gives the bytes for the driver to load, with `arch` as in "sm_90".
    Without it, NVRTC compiles and the result is cached on disk.
    """

    def __init__(self, name: str = "cuda", compile: Compiler | None = None) -> None:
        super().__init__(name, __name__, "Install NVIDIA's driver, and cubeir's extra `cuda` (pycuda and NVRTC).")
        self.compile = compile


BACKEND = CudaBackend()
