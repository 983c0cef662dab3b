"""CUDA's primary context, made current for one call at a time.

pycuda keeps a stack of contexts for each thread, and aborts the process if a thread ends with one still on it.
So nothing stays pushed, and PyTorch or CuPy find the thread as they left it.
"""

from typing import Any


class Current:
    """`with` makes the context current. It nests, and serves any number of threads."""

    def __init__(self, context: Any) -> None:
        self._push, self._pop = context.push, context.pop

    def __enter__(self) -> None:
        self._push()

    def __exit__(self, *_: object) -> None:
        self._pop()


class Owned:
    """Holds a pycuda object, and drops it with its context current. Any other thread would leak it."""

    def __init__(self, current: Current, native: Any) -> None:
        self._current = current
        self.native = native

    def __del__(self) -> None:
        with self._current:
            del self.native
