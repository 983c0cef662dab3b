"""WGSL, launched through wgpu."""

from ..builtin import BuiltinBackend

BACKEND = BuiltinBackend("wgsl", __name__, "Install cubeir's extra `wgsl`, or run: pip install wgpu")
