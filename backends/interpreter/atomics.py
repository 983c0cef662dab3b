"""Atomics of many units at once, as if they came one after another in the order of the units."""

import math
from typing import Any

import numpy as np

from .values import Array

_COMBINE: dict[str, np.ufunc] = {
    "add": np.add,
    "sub": np.subtract,
    "min": np.fmin,
    "max": np.fmax,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def apply(kind: str, scalars: Array, places: Array, operands: list[Array]) -> Array:
    """Change `scalars`, and give what each unit found there."""
    if kind == "load":
        found: Array = scalars[places]
        return found
    dtype = scalars.dtype
    if kind == "compare_exchange":
        scalars, *operands = (each.view(f"u{dtype.itemsize}") for each in (scalars, *operands))
    order = np.argsort(places, kind="stable")
    places, operands = places[order], [operand[order] for operand in operands]
    starts = np.flatnonzero(np.concatenate([[True], places[1:] != places[:-1]]))
    ends = np.append(starts[1:], places.size)
    found = np.empty(places.size, scalars.dtype)

    # There are few long queues and the others are short, so neither loop runs more than the root of the units.
    is_long = ends - starts > math.isqrt(places.size)
    for start, end in zip(starts[is_long], ends[is_long], strict=True):
        history = _history(kind, scalars[places[start : start + 1]], *[each[start:end] for each in operands])
        found[order[start:end]], scalars[places[start]] = history[:-1], history[-1]
    turn, ends = starts[~is_long], ends[~is_long]
    while turn.size:
        found[order[turn]] = old = scalars[places[turn]]
        scalars[places[turn]] = _updated(kind, old, *[operand[turn] for operand in operands])
        goes_on = turn + 1 < ends
        turn, ends = turn[goes_on] + 1, ends[goes_on]
    return found.view(dtype)


def _updated(kind: str, old: Array, *operands: Array) -> Any:
    if kind in _COMBINE:
        return _COMBINE[kind](old, operands[0])
    return np.where(old == operands[0], operands[1], old) if kind == "compare_exchange" else operands[0]


def _history(kind: str, first: Array, *operands: Array) -> Array:
    """Each value that one place holds in turn, the first and the last included."""
    if kind == "compare_exchange":
        held = first.tolist()
        for expected, new in zip(operands[0].tolist(), operands[1].tolist(), strict=True):
            held.append(new if held[-1] == expected else held[-1])
        return np.array(held, first.dtype)
    values = np.concatenate([first, operands[0]])
    return _COMBINE[kind].accumulate(values, dtype=values.dtype) if kind in _COMBINE else values
