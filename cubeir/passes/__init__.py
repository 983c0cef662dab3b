"""Passes, each a function from kernel to kernel."""

from cubeir.passes.aggregates import split_aggregates
from cubeir.passes.dead_code import remove_dead_code
from cubeir.passes.dead_stores import remove_dead_stores
from cubeir.passes.exactness import mark_exact
from cubeir.passes.folding import fold_constants
from cubeir.passes.forwarding import forward_accesses, promote_locals
from cubeir.passes.hoisting import hoist_invariants
from cubeir.passes.identities import apply_identities
from cubeir.passes.numbering import number_values
from cubeir.passes.pipeline import DEFAULT, optimize
from cubeir.passes.private_arrays import promote_arrays
from cubeir.passes.proofs import apply_ranges
from cubeir.passes.rewriting import rewrite
from cubeir.passes.shared_memory import reuse_shared_memory
from cubeir.passes.simplification import simplify
from cubeir.passes.sinking import share_guards
from cubeir.passes.strength import reduce_strength
from cubeir.passes.unrolling import unroll_loops

__all__ = [
    "DEFAULT", "apply_identities", "apply_ranges", "fold_constants", "forward_accesses", "hoist_invariants",
    "mark_exact", "number_values", "optimize", "promote_arrays", "promote_locals", "reduce_strength",
    "remove_dead_code", "remove_dead_stores", "reuse_shared_memory", "rewrite", "share_guards", "simplify",
    "split_aggregates", "unroll_loops",
]  # fmt: skip
