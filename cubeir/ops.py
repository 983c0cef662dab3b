"""Every operation as a function, so that a compiler can map its own by name. They come from the table."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from cubeir.errors import IRError
from cubeir.ir import OPERATIONS, Operation
from cubeir.scope import slices, values


def _function(row: Operation) -> Callable[..., Any]:
    signature = f"{row.name}({', '.join(row.operands)})"

    def function(*operands: Any, **named: Any) -> Any:
        operands += tuple(named.pop(name) for name in row.operands[len(operands) :] if name in named)
        if named or len(operands) != len(row.operands):
            raise IRError(f"wrong operands for ops.{signature}")
        if row.name == "select" and isinstance(operands[1], slices.Slice) and isinstance(operands[2], slices.Slice):
            return slices.select_slice(*operands)
        return values.apply(row.name, operands)

    function.__name__ = function.__qualname__ = row.name
    function.__doc__ = f"{signature}: an operation of the {row.family} family."
    return function


_FUNCTIONS = {name: _function(row) for name, row in OPERATIONS.items() if row.family}
__all__ = list(_FUNCTIONS)
globals().update(_FUNCTIONS)

if TYPE_CHECKING:

    def __getattr__(name: str) -> Callable[..., values.Value]: ...
