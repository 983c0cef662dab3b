"""Which of a device's features a kernel needs."""

from __future__ import annotations

from collections.abc import Iterator

from cubeir.errors import Location, UnsupportedError
from cubeir.ir import Kernel
from cubeir.passes.lowering.expanding import scalar_of, scalars_in

from .interface import PORTABLE_TYPES


def wide_features(kernel: Kernel) -> dict[str, Location]:
    """The 64-bit types and atomics that a kernel uses, each with the place where it first does."""
    found: dict[str, Location] = {}
    if any(t.bits == 64 for t in (*scalars_in(kernel), kernel.index_type)):
        for feature, location in _uses(kernel):
            found.setdefault(feature, location)
    return {feature: location for feature, location in found.items() if feature not in PORTABLE_TYPES}


def _uses(kernel: Kernel) -> Iterator[tuple[str, Location]]:
    yield kernel.index_type.name, None
    for each in kernel.walk():
        # Other operands do not count: a constant index is u64 only to stay out of range, and is folded away.
        value = each.args[-1] if each.op == "write" else each.result
        if value and (scalar := scalar_of(value.type)):
            yield scalar.name, each.location
        if each.op in ("atomic", "modify") and (each.result or each.args[-1]).type.size == 8:
            yield "atomic64", each.location
    for param in kernel.params:
        if scalar := scalar_of(param.type):
            yield scalar.name, None


def check_features(kernel: Kernel, offered: frozenset[str], target: str) -> None:
    for feature, location in wide_features(kernel).items():
        if feature not in offered:
            what = "64-bit atomics (atomic64)" if feature == "atomic64" else f"the type {feature}"
            hint = "device.features lists what a device has, and emit takes the same as features=."
            raise UnsupportedError(f"this {target} target lacks {what}, which the kernel needs", location, hint)
