"""Value numbering: computing each value once."""

from __future__ import annotations

from typing import Any

from cubeir.ir import OPERATIONS, Effect, Instruction, Kernel, Operand
from cubeir.passes.folding import Folding
from cubeir.passes.sweep import Handler, Outcome, Step, Sweep
from cubeir.types import Numeric


def number_values(kernel: Kernel) -> Kernel:
    """Replace each pure operation or check by an equal one that is sure to have run before it."""
    return Sweep(kernel, [Folding, Numbering]).run()


class Numbering(Step):
    """It comes last among the steps, since it takes every instruction that it sees to stay."""

    def __init__(self, sweep: Sweep) -> None:
        super().__init__(sweep)
        self.values: dict[tuple[Any, ...], Operand] = {}
        self.outer_sizes: list[int] = []

    def handler(self, op: str, t: Any) -> Handler | None:
        row = OPERATIONS[op]
        if row.effect not in (Effect.PURE, Effect.CHECK):
            return None
        # Which zero a float's min or max gives may depend on the order.
        commutes = row.commutative and isinstance(t, Numeric) and not (t.scalar.is_float and op in ("min", "max"))
        return self.number_either_order if commutes else self.number

    def number(self, instruction: Instruction) -> Outcome:
        result = instruction.result
        assert result
        first = self.values.setdefault((instruction.op, instruction.args, instruction.options, result.type), result)
        return instruction if first is result else first

    def number_either_order(self, instruction: Instruction) -> Outcome:
        op, result, (a, b) = instruction.op, instruction.result, instruction.args
        assert result
        first = self.values.get((op, b, a)) or self.values.setdefault((op, a, b), result)
        return instruction if first is result else first

    # The table is in order of insertion, which makes forgetting cheaper than with `Sweep.remember`.

    def before(self, control: Instruction) -> None:
        self.outer_sizes.append(len(self.values))

    def enter(self, control: Instruction, arm: int) -> None:
        self.shrink_to(self.outer_sizes[-1])

    def after(self, control: Instruction, open_arms: list[int]) -> None:
        self.shrink_to(self.outer_sizes.pop())

    def shrink_to(self, size: int) -> None:
        while len(self.values) > size:
            self.values.popitem()
