"""All the simplifications together."""

from __future__ import annotations

from cubeir.ir import Kernel
from cubeir.passes.dead_code import remove_dead_code
from cubeir.passes.dead_stores import remove_dead_stores
from cubeir.passes.folding import Folding
from cubeir.passes.forwarding import Accesses, Locals
from cubeir.passes.hoisting import hoist_invariants
from cubeir.passes.identities import Identities
from cubeir.passes.lanes import Lanes
from cubeir.passes.multiples import Multiples
from cubeir.passes.numbering import Numbering
from cubeir.passes.private_arrays import promote_arrays
from cubeir.passes.proofs import Proofs
from cubeir.passes.sinking import share_guards
from cubeir.passes.strength import Strength
from cubeir.passes.sweep import Sweep

# Kernels settle in a few rounds. The cap keeps the time linear for one that is made not to.
_MAX_ROUNDS = 32


def simplify(kernel: Kernel) -> Kernel:
    """Run every simplifying pass until none finds more to do."""
    passes = (simplify_values, promote_arrays, remove_dead_stores, remove_dead_code, hoist_invariants, share_guards)
    idle = 0
    for each in passes * _MAX_ROUNDS:
        before, kernel = kernel, each(kernel)
        if kernel is before:
            idle += 1
        else:
            # Only loops and locals make the walk look ahead, so without them it leaves nothing for itself to do.
            idle = int(each is simplify_values and before.ops.isdisjoint(("loop", "range", "local")))
        if idle == len(passes):
            break
    return kernel


def simplify_values(kernel: Kernel) -> Kernel:
    """Folding, identities, forwarding, ranges, strength reduction and value numbering, in one walk."""
    return Sweep(kernel, [Folding, Identities, Lanes, Locals, Strength, Multiples, Proofs, Accesses, Numbering]).run()


def tidy_values(kernel: Kernel) -> Kernel:
    """Folding, identities and value numbering in one walk, which brings in no new operation or type."""
    return Sweep(kernel, [Folding, Identities, Lanes, Numbering]).run()
