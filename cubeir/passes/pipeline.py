"""Running passes."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from cubeir.ir import Kernel
from cubeir.passes.aggregates import split_aggregates

Pass = Callable[[Kernel], Kernel]

DEFAULT: tuple[Pass, ...] = (split_aggregates,)


def optimize(kernel: Kernel, passes: Iterable[Pass] | None = None) -> Kernel:
    """A new kernel that means the same."""
    for each in DEFAULT if passes is None else passes:
        kernel = each(kernel)
    return kernel
