"""Fragments as private arrays: in the registers of tensor cores where they fit, else for plain multiply-adds."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any

import attrs

from cubeir.errors import UnsupportedError
from cubeir.ir import OPERATIONS, Instruction, Kernel, Operand
from cubeir.passes.lowering.fragment_layouts import PlainLayout, TensorCoreLayout, fits_tensor_cores
from cubeir.passes.rewriting import Rewriter
from cubeir.scope import Value

COPY_MARKS = frozenset({"begin_copies", "end_copies", "wait_copies"})
_ON_FRAGMENTS = frozenset(name for name in OPERATIONS if name.startswith("fragment"))


def lower_fragments(kernel: Kernel, plane_dim: int | None = None, tensor_cores: bool = False) -> Kernel:
    """Leave no fragment and, without `tensor_cores`, no mark of an asynchronous copy.

    `plane_dim` is None where only the device knows it. Tensor cores need 32. Slices must be split afterwards.
    """
    lowered = _ON_FRAGMENTS if tensor_cores else _ON_FRAGMENTS | COPY_MARKS
    return kernel if kernel.ops.isdisjoint(lowered) else _Fragments(kernel, lowered, plane_dim, tensor_cores).run()


def _on_tensor_cores(kernel: Kernel) -> set[Operand]:
    """The fragments of products that fit, less those that any chain of products ties to one that does not."""
    partners: dict[Operand, set[Operand]] = defaultdict(set)
    plain: list[Operand] = []
    for product in (each for each in kernel.walk() if each.op == "fragment_mma"):
        for fragment in product.args:
            partners[fragment].update(product.args)
        if not fits_tensor_cores(*(fragment.type for fragment in product.args)):
            plain += product.args
    while plain:
        plain += partners.pop(plain.pop(), ())
    return set(partners)


class _Fragments(Rewriter):
    def __init__(self, kernel: Kernel, lowered: frozenset[str], plane_dim: int | None, tensor_cores: bool) -> None:
        super().__init__(kernel)
        self.lowered, self.plane_dim = lowered, plane_dim
        self.native = _on_tensor_cores(kernel) if tensor_cores else set()
        self.layouts: dict[Operand, Any] = {}
        self.counts_of_registers: set[Operand | None] = set()

    def wants(self, instruction: Instruction) -> bool:
        op = instruction.op
        return op in self.lowered or (op == "range" and instruction.args[1] in self.counts_of_registers)

    def lower(self, instruction: Instruction) -> Any:
        op, args = instruction.op, instruction.args
        if op in COPY_MARKS:
            return None
        if op == "fragment":
            return self.declare(instruction)
        if op == "range":
            return self.unroll(instruction)
        layout = self.layouts[args[0]]
        if op == "fragment_mma":
            return layout.mma(self.layouts[args[1]], self.layouts[args[2]])
        if op == "fragment_runs" and args[0] in self.native:
            self.counts_of_registers.add(instruction.result)
        operands = *instruction.options, *(self.value(arg) for arg in args[1:])
        if op in ("fragment_row", "fragment_column"):
            return layout.place(*operands)[op == "fragment_column"]
        return getattr(layout, op.removeprefix("fragment_"))(*operands)

    def declare(self, instruction: Instruction) -> None:
        fragment, k = instruction.result, self.k
        assert fragment
        name, units = fragment.name or fragment.type.role, math.prod(self.kernel.cube_dim)
        if fragment.type.scope == "cube":
            self.layouts[fragment] = PlainLayout(k, fragment.type, name, k.cube_dim, k.unit_pos)
        elif self.plane_dim and units % self.plane_dim:
            message = f"a plane's fragment needs a cube of a multiple of plane_dim ({self.plane_dim}) units"
            raise UnsupportedError(f"{message}, and this one has {units}", instruction.location)
        elif fragment in self.native:
            self.layouts[fragment] = TensorCoreLayout(self, fragment.type, name)
        else:
            holders: Value = k.const(k.index_type, self.plane_dim) if self.plane_dim else k.plane_dim
            self.layouts[fragment] = PlainLayout(k, fragment.type, name, holders, k.unit_pos_plane)

    def unroll(self, loop: Instruction) -> None:
        """Registers have no index, so a loop over them must be unrolled."""
        is_constant = all(bound.constant is not None for bound in self.values(loop))
        self.keep(attrs.evolve(loop, options=(*loop.options, "unroll")) if is_constant else loop)
