"""Passes, each a function from kernel to kernel."""

from cubeir.passes.aggregates import split_aggregates
from cubeir.passes.pipeline import DEFAULT, optimize
from cubeir.passes.rewriting import rewrite

__all__ = ["DEFAULT", "optimize", "rewrite", "split_aggregates"]
