"""OpenCL C, launched through pyopencl."""

from ..builtin import BuiltinBackend

BACKEND = BuiltinBackend("opencl", __name__, "Install cubeir's extra `opencl`, or run: pip install pyopencl")
