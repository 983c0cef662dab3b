"""Structs, and the types of memory: lists, slices of them, and locals."""

from __future__ import annotations

import enum
import json
from collections.abc import Iterable
from typing import Any, Literal

import attrs

from cubeir.errors import IRError
from cubeir.types.numeric import Numeric, Scalar

MAX_STRUCT_DEPTH = 48
MAX_STRUCT_LEAVES = 4096

Space = Literal["buffer", "shared", "private", "constant"]


class Access(enum.Enum):
    """Whether a slice may be written."""

    ReadOnly = "read_only"
    ReadWrite = "read_write"

    def __repr__(self) -> str:
        return self.name


def as_tuple(things: Iterable[Any]) -> tuple[Any, ...]:
    """`tuple` as a converter, in a form that type checkers understand."""
    return tuple(things)


def quoted(name: str) -> str:
    """A user's name as IR text has it: bare if it is a plain identifier, else a JSON string."""
    return name if name.isascii() and name.isidentifier() else json.dumps(name)


@attrs.frozen(repr=False, cache_hash=True)
class Struct:
    """An aggregate of named scalars, vectors and structs."""

    name: str
    fields: tuple[tuple[str, Numeric | Struct], ...] = attrs.field(converter=as_tuple)
    depth: int = attrs.field(init=False, eq=False)
    leaves: int = attrs.field(init=False, eq=False)

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise IRError(f"a struct's name is text, not {self.name!r}")
        if not self.fields or len(dict(self.fields)) < len(self.fields):
            raise IRError(f"struct {self} needs at least one field, and a different name for each")
        for name, t in self.fields:
            if not isinstance(t, Numeric | Struct):
                raise IRError(f"field {name!r} of struct {self} is {t!r}, not a scalar, vector or struct type")
        inner = [t for _, t in self.fields if isinstance(t, Struct)]
        object.__setattr__(self, "depth", 1 + max((t.depth for t in inner), default=0))
        object.__setattr__(self, "leaves", len(self.fields) + sum(t.leaves - 1 for t in inner))
        if self.depth > MAX_STRUCT_DEPTH or self.leaves > MAX_STRUCT_LEAVES:
            raise IRError(
                f"struct {self} is past the limit of {MAX_STRUCT_DEPTH} levels or {MAX_STRUCT_LEAVES} fields in all"
            )

    def __repr__(self) -> str:
        return quoted(self.name)


def struct(name: str, /, **fields: Numeric | Struct) -> Struct:
    """A struct type, with its fields in the order given."""
    return Struct(name, tuple(fields.items()))


@attrs.frozen(repr=False, cache_hash=True)
class ListType:
    """A whole allocation. A buffer's length comes at launch; one with a rank is a tensor's storage."""

    item: Numeric
    space: Space
    length: int | None = None
    rank: int | None = None

    def __repr__(self) -> str:
        if self.rank is not None:
            return f"tensor<{self.item}, {self.rank}>"
        return f"buffer<{self.item}>" if self.space == "buffer" else f"{self.space}<{self.item}, {self.length}>"


@attrs.frozen(repr=False, cache_hash=True)
class SliceType:
    """An aggregate of a list, an offset and a length, the last two counted in the slice's own items."""

    item: Numeric
    list: ListType

    @property
    def space(self) -> Space:
        return self.list.space

    def metadata(self, index_type: Scalar) -> tuple[tuple[str, Any], ...]:
        """Its fields, as a struct has them."""
        return ("list", self.list), ("offset", index_type), ("length", index_type)

    def __repr__(self) -> str:
        return f"slice<{self.item}, {self.list}>"


@attrs.frozen(repr=False, cache_hash=True)
class LocalType:
    """A mutable variable."""

    item: Numeric | Struct

    def __repr__(self) -> str:
        return f"local<{self.item}>"


@attrs.frozen(repr=False, cache_hash=True)
class FragmentType:
    """A mutable matrix that the units of a plane or a cube hold between them, in a layout of the target's choice."""

    scope: str
    role: str
    item: Scalar
    rows: int
    columns: int

    def __repr__(self) -> str:
        return f"{self.scope}_{self.role}<{self.item}, {self.rows}, {self.columns}>"


Type = Numeric | Struct | ListType | SliceType | LocalType | FragmentType
