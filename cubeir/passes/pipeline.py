"""Running passes."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from cubeir.ir import Kernel
from cubeir.passes.aggregates import split_aggregates
from cubeir.passes.dead_code import remove_dead_code
from cubeir.passes.folding import Folding
from cubeir.passes.identities import Identities
from cubeir.passes.lanes import Lanes
from cubeir.passes.numbering import Numbering
from cubeir.passes.sweep import Sweep

Pass = Callable[[Kernel], Kernel]


def tidy_values(kernel: Kernel) -> Kernel:
    """Folding, identities and value numbering in one walk."""
    return Sweep(kernel, [Folding, Identities, Lanes, Numbering]).run()


TIDY: tuple[Pass, ...] = (tidy_values, remove_dead_code)
DEFAULT: tuple[Pass, ...] = (split_aggregates, *TIDY)


def optimize(kernel: Kernel, passes: Iterable[Pass] | None = None) -> Kernel:
    """A new kernel that means the same."""
    for each in DEFAULT if passes is None else passes:
        kernel = each(kernel)
    return kernel
