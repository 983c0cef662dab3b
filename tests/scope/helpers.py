import contextlib

import numpy as np
import pytest

import cubeir as ci


@contextlib.contextmanager
def refused(words):
    """Expects an IRError that says these words and names a line of the tests."""
    with pytest.raises(ci.IRError) as caught:
        yield caught
    assert words in str(caught.value)
    assert caught.value.location.file.rpartition("/")[2].startswith("test_")


class Recorder:
    """A kernel of one unit with a buffer `x` of 0 to 9, whose results the interpreter gives in order."""

    def __init__(self, t=ci.i32):
        self.k = k = ci.KernelBuilder("k")
        self.x, self._out, self._t = k.buffer("x", t, ci.ReadWrite), k.buffer("out", ci.i64, ci.ReadWrite), t
        self._count = k.local(ci.u32, 1)

    def record(self, *values):
        for value in values:
            self._out[self._count.load()] = value.cast(ci.i64) if isinstance(value, ci.Value) else value
            self._count += 1

    def results(self):
        self._out[0] = self._count.load().cast(ci.i64)
        out = np.zeros(100, np.int64)
        ci.open_device("interpreter").compile(self.k.build()).launch(1, np.arange(10, dtype=self._t.dtype), out)
        return out[1 : out[0]].tolist()
