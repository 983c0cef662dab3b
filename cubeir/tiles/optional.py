"""Stages that may be absent, and then cost nothing."""

from __future__ import annotations

from typing import Any

import attrs

from cubeir.errors import IRError
from cubeir.scope import ComptimeOption, KernelBuilder
from cubeir.tiles.config import StageMemoryConfig, TileScope, checked_scope
from cubeir.tiles.layouts import TilingLayout
from cubeir.tiles.protocols import LoadStageFamily, Stage
from cubeir.tiles.tile import NoneTile, Tile
from cubeir.types import Scalar


@attrs.frozen(eq=False)
class OptionalStage:
    """Passes everything on to the stage in `option`. Without one, every tile is the None tile."""

    option: ComptimeOption[Any]

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.option, ComptimeOption) or (self.option and not isinstance(self.option.unwrap(), Stage)):
            raise IRError("OptionalStage takes ComptimeOption.some(stage) or ComptimeOption.none()")

    def tile(self, coords: tuple[Any, Any], scope: TileScope, **options: Any) -> Tile:
        return self.option.unwrap().tile(coords, scope, **options) if self.option else NoneTile(checked_scope(scope))

    def as_stage_tile(self, scope: TileScope) -> Tile:
        return self.option.unwrap().as_stage_tile(scope) if self.option else NoneTile(checked_scope(scope))

    def load(self, matrix: Any, coords: tuple[Any, Any]) -> None:
        if self.option:
            self.option.unwrap().load(matrix, coords)

    def as_slice(self) -> Any:
        """The current buffer of a stage that is present."""
        return self.option.unwrap().as_slice()


@attrs.frozen
class OptionalFamily:
    """Any family, on optional stages."""

    family: LoadStageFamily

    def stage_type(self, dtype: Scalar, vector_size: int, layout: TilingLayout) -> type[Stage]:
        return OptionalStage

    def create(self, k: KernelBuilder, alignment: int, config: StageMemoryConfig) -> OptionalStage:
        return OptionalStage(ComptimeOption.some(self.family.create(k, alignment, config)))

    def with_buffer_index(self, stage: OptionalStage, index: Any) -> OptionalStage:
        return OptionalStage(_option(stage).map(lambda inner: self.family.with_buffer_index(inner, index)))

    def free(self, stage: OptionalStage) -> None:
        _option(stage).map(self.family.free)


def _option(stage: OptionalStage) -> ComptimeOption[Any]:
    if not isinstance(stage, OptionalStage):
        raise IRError(f"an OptionalFamily works on an OptionalStage, not on a {type(stage).__name__}")
    return stage.option
