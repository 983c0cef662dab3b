"""Where each tile of a stage lies. Starts and strides count vectors, and coordinates are ints or Values."""

from __future__ import annotations

from typing import Any

import attrs

from cubeir.errors import IRError
from cubeir.tiles.config import StageMemoryConfig


class TilingLayout:
    """A layout of one's own needs `start` and `stride`."""

    def start(self, config: StageMemoryConfig, row: Any, column: Any) -> Any:
        """Where the tile with these coordinates begins."""
        raise NotImplementedError

    def stride(self, config: StageMemoryConfig) -> int:
        """From one line of a tile to the next."""
        raise NotImplementedError

    def stored_shape(self, config: StageMemoryConfig) -> tuple[int, int]:
        """How many rows and columns take up memory. It refuses a config that the layout cannot hold."""
        return config.shape


@attrs.frozen
class Contiguous(TilingLayout):
    """Each tile in one piece. They follow by rows, by columns, or "ordered": by columns within each plane's rows."""

    order: str = "row_major"

    def __attrs_post_init__(self) -> None:
        if self.order not in ("row_major", "col_major", "ordered"):
            raise IRError(f'the order of tiles is "row_major", "col_major" or "ordered", not {self.order!r}')

    def start(self, config: StageMemoryConfig, row: Any, column: Any) -> Any:
        rows, columns = config.tile_grid
        if self.order == "row_major":
            number = row * columns + column
        elif self.order == "col_major":
            number = column * rows + row
        else:
            group = rows // config.num_planes
            number = (row // group * columns + column) * group + row % group
        return number * (config.tile_shape[0] * config.tile_shape[1] // config.vector_size)

    def stride(self, config: StageMemoryConfig) -> int:
        return int(config.in_memory_order(*config.tile_shape)[1] // config.vector_size)

    def stored_shape(self, config: StageMemoryConfig) -> tuple[int, int]:
        if self.order == "ordered" and config.tile_grid[0] % config.num_planes:
            config.refuse("num_planes", f"a divisor of its {config.tile_grid[0]} rows of tiles in the ordered layout")
        return config.shape


@attrs.frozen
class Strided(TilingLayout):
    """The stage as one plain matrix."""

    def start(self, config: StageMemoryConfig, row: Any, column: Any) -> Any:
        line, along = config.in_memory_order(row, column)
        lines, length = config.in_memory_order(*config.tile_shape)
        return line * (lines * self.stride(config)) + along * (length // config.vector_size)

    def stride(self, config: StageMemoryConfig) -> int:
        return int(config.in_memory_order(*config.shape)[1] // config.vector_size)


@attrs.frozen
class Broadcast(TilingLayout):
    """One row that stands for all, as a bias does."""

    def start(self, config: StageMemoryConfig, row: Any, column: Any) -> Any:
        return column * (config.tile_shape[1] // config.vector_size)

    def stride(self, config: StageMemoryConfig) -> int:
        return 0

    def stored_shape(self, config: StageMemoryConfig) -> tuple[int, int]:
        if config.matrix_layout != "row_major":
            config.refuse("matrix_layout", '"row_major" in the Broadcast layout')
        return 1, config.shape[1]
