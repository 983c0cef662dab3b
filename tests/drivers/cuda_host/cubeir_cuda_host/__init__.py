"""The backend `cuda-host`: cubeir's CUDA source and pycuda launcher over a stand-in driver, on the CPU.

It checks the source and the launcher. It says nothing about a GPU's compiler, memory model or speed.
"""

from cubeir.backend import Device
from cubeir_backends.cuda import CudaBackend

from .build import compile_for_host
from .driver import visible_devices


class HostBackend(CudaBackend):
    def open_device(self, index: int = 0) -> Device:
        with visible_devices():
            return super().open_device(index)


BACKEND = HostBackend(name="cuda-host", compile=compile_for_host)
