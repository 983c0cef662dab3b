"""The frozen nodes that a kernel's body is made of.

Instructions refer to values, and values do not hold their operands, so nothing recurses along a chain.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, Self

import attrs

from cubeir.errors import Location, resolve
from cubeir.types import Numeric, bool_
from cubeir.types.numbers import Number, wrap
from cubeir.types.sizes import ceil_div


@attrs.frozen(eq=False, weakref_slot=False)
class Var:
    """A value that one parameter or instruction defines. It is equal only to itself."""

    # A `Type`. Which kind it is follows from the operation that uses the value, which no annotation can say.
    type: Any
    name: str | None = None


def _with_signs(value: Any) -> object:
    """What tells constants apart where Python's `==` will not: NaN equals NaN, and -0.0 is not 0.0."""
    if isinstance(value, tuple):
        return tuple(map(_with_signs, value))
    return (value.hex(), math.copysign(1, value)) if isinstance(value, float) else value


@attrs.frozen(cache_hash=True, weakref_slot=False)
class Const:
    """A number as its type holds it, or a tuple of them for a vector."""

    type: Numeric
    value: Any = attrs.field(eq=_with_signs)

    @classmethod
    def of(cls, t: Numeric, number: Number) -> Const:
        """`number` in every lane, wrapped or rounded to the type."""
        lane = wrap(t.scalar, number)
        return cls(t, lane if t.lanes == 1 else (lane,) * t.lanes)

    @property
    def lanes(self) -> tuple[Any, ...]:
        return self.value if self.type.lanes > 1 else (self.value,)


TRUE, FALSE = Const(bool_, True), Const(bool_, False)

Operand = Var | Const


@attrs.frozen(eq=False, weakref_slot=False)
class Instruction:
    """One use of a row of the table of operations. Control flow has this shape too, with nested blocks."""

    op: str
    args: tuple[Operand, ...] = ()
    result: Var | None = None
    options: tuple[Any, ...] = ()
    blocks: tuple[Block, ...] = ()
    location: Location = attrs.field(default=None, repr=False)

    def with_args(self, args: tuple[Operand, ...]) -> Self:
        return type(self)(self.op, args, self.result, self.options, self.blocks, self.location)

    def with_blocks(self, blocks: tuple[Block, ...]) -> Self:
        """This very instruction if the blocks are unchanged."""
        if blocks == self.blocks:
            return self
        return type(self)(self.op, self.args, self.result, self.options, blocks, self.location)

    def substituted(self, replacements: Mapping[Any, Operand]) -> Self:
        """With its own operands replaced, but not those in its blocks. This very instruction if none is."""
        for arg in self.args:
            if arg in replacements:
                return self.with_args(tuple([replacements.get(arg, arg) for arg in self.args]))
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.op, self.args, self.result, self.options, self.blocks, resolve(self.location))


Block = tuple[Instruction, ...]


@attrs.frozen(eq=False, weakref_slot=False)
class Branch(Instruction):
    """`if`: a condition, and the blocks for true and for false."""

    @classmethod
    def of(cls, condition: Operand, then: Block, otherwise: Block = (), location: Location = None) -> Branch:
        return cls("if", (condition,), None, (), (then, otherwise), location)

    @property
    def condition(self) -> Operand:
        return self.args[0]


@attrs.frozen(eq=False, weakref_slot=False)
class Switch(Instruction):
    """`switch`: the options hold each case's numbers, and the last block is the default."""

    @classmethod
    def of(
        cls, value: Operand, cases: Mapping[tuple[int, ...], Block], default: Block = (), location: Location = None
    ) -> Switch:
        return cls("switch", (value,), None, tuple(cases), (*cases.values(), default), location)


@attrs.frozen(eq=False, weakref_slot=False)
class Loop(Instruction):
    """`loop`: repeats its block until a `break`."""

    @classmethod
    def of(cls, body: Block, location: Location = None) -> Loop:
        return cls("loop", (), None, (), (body,), location)


@attrs.frozen(eq=False, weakref_slot=False)
class RangeLoop(Instruction):
    """`range`: start, end and the size of a step. Its result is the counter, which only its block may use.

    The options are among "down", "inclusive", "unroll" and "exact" (the step past the end cannot overflow,
    and the step is positive).
    """

    @classmethod
    def of(
        cls,
        counter: Var,
        bounds: tuple[Operand, Operand, Operand],
        body: Block,
        options: tuple[str, ...] = (),
        location: Location = None,
    ) -> RangeLoop:
        return cls("range", bounds, counter, options, (body,), location)

    @property
    def counter(self) -> Var:
        assert self.result is not None
        return self.result

    @property
    def trips(self) -> int | None:
        """How often it runs, if its bounds are constants."""
        numbers = [arg.value for arg in self.args if isinstance(arg, Const)]
        if len(numbers) < 3:
            return None
        start, end, step = numbers
        distance = (start - end if "down" in self.options else end - start) + ("inclusive" in self.options)
        return max(0, ceil_div(distance, step)) if step > 0 else 0


CONTROL_NODES: dict[str, type[Instruction]] = {"if": Branch, "switch": Switch, "loop": Loop, "range": RangeLoop}
