"""What a kernel body may ask of any stage, and of the family that makes it."""

from __future__ import annotations

from typing import Any, Protocol, runtime_checkable

from cubeir.scope import KernelBuilder
from cubeir.tiles.config import StageMemoryConfig, TileScope
from cubeir.tiles.layouts import TilingLayout
from cubeir.tiles.tile import Tile
from cubeir.types import Scalar


@runtime_checkable
class Stage(Protocol):
    def tile(self, coords: tuple[Any, Any], scope: TileScope) -> Tile:
        """The tile at (row, column) of the grid of tiles."""
        ...

    def as_stage_tile(self, scope: TileScope) -> Tile:
        """The whole stage as one tile."""
        ...


@runtime_checkable
class StageFamily(Protocol):
    def stage_type(self, dtype: Scalar, vector_size: int, layout: TilingLayout) -> type[Stage]:
        """The class of the stage that these get."""
        ...


@runtime_checkable
class LoadStageFamily(StageFamily, Protocol):
    def create(self, k: KernelBuilder, alignment: int, config: StageMemoryConfig) -> Any:
        """A new stage, whose buffers each start at a multiple of `alignment` bytes."""
        ...

    def with_buffer_index(self, stage: Any, index: Any) -> Any:
        """A handle on another buffer of the same stage."""
        ...

    def free(self, stage: Any) -> None:
        """End the stage's life. Its memory may serve another after the next barrier."""
        ...
