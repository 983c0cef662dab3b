"""The matrix product in the shape that a CPU likes: one unit a cube, with a tile of long vectors in its registers."""

from __future__ import annotations

import attrs

from cubeir import ops, tiles
from cubeir.errors import IRError
from cubeir.ir import Kernel
from cubeir.kernels.arguments import ceil_div
from cubeir.kernels.products import Operands, are_counts
from cubeir.scope import KernelBuilder
from cubeir.types import Scalar

_UNIT = tiles.TileScope.UNIT
_CACHE_LINE = 64
_STEPS_A_TURN = 4


@attrs.frozen
class PanelMatmul:
    """A cube computes `strips` by `panels` tiles, each of `rows` rows by `vectors` vectors of `lanes`.

    It packs `depth` rows of its panels of b, then goes down a, strip by strip.
    """

    rows: int = attrs.field(default=6, validator=are_counts)
    vectors: int = attrs.field(default=2, validator=are_counts)
    lanes: int = attrs.field(default=8, validator=are_counts)
    strips: int = attrs.field(default=43, validator=are_counts)
    panels: int = attrs.field(default=4, validator=are_counts)
    depth: int = attrs.field(default=256, validator=are_counts)

    def __attrs_post_init__(self) -> None:
        if self.depth % max(self.lanes, _STEPS_A_TURN):
            raise IRError(f"a variant's depth is a multiple of its lanes and of {_STEPS_A_TURN}, unlike {self.depth}")

    def cubes(self, m: int, n: int) -> tuple[int, int]:
        """The grid for a product of m rows and n columns."""
        return ceil_div(n, self.panels * self.vectors * self.lanes), ceil_div(m, self.strips * self.rows)

    def kernel(self, t: Scalar, has_bias: bool, index_type: Scalar) -> Kernel:
        k = KernelBuilder("matmul", 1, index_type)
        a, b, _, out = operands = Operands.declare(k, t, has_bias)
        wide, lanes, rows, width = operands.sum_type, self.lanes, self.rows, self.vectors * self.lanes
        top, left = (
            (k.cube_pos_y * (self.strips * rows)).named("top"),
            (k.cube_pos_x * (self.panels * width)).named("left"),
        )
        strips = ops.min((ops.saturating_sub(out.shape[0], top) + (rows - 1)) // rows, self.strips).named("strips")
        panels = ops.min((ops.saturating_sub(out.shape[1], left) + (width - 1)) // width, self.panels).named("panels")

        def stage(
            name: str, layout: tiles.TilingLayout, tile: tuple[int, int], grid: tuple[int, int]
        ) -> tiles.SharedStage:
            config = tiles.StageMemoryConfig(wide, tile, grid, vector_size=min(lanes, tile[1]))
            return tiles.SharedStageFamily(layout).create(k, _CACHE_LINE, config, name)

        steps = max(lanes, _STEPS_A_TURN)
        strip_of_a = stage("strip_of_a", tiles.Strided(), (rows, steps), (1, self.depth // steps))
        panels_of_b = stage(
            "panels_of_b", tiles.Contiguous("col_major"), (steps, width), (self.depth // steps, self.panels)
        )
        sums = stage("sums", tiles.Contiguous(), (rows, width), (self.strips, self.panels))
        bias = operands.bias_stage(k, (rows, width), self.panels, lanes, left)

        with k.range(0, ops.max(a.shape[1], 1), self.depth) as inner:
            remaining = (a.shape[1] - inner.named("inner")).named("remaining")
            panels_of_b.load(b, (inner, left))
            with k.range(strips) as strip:
                strip_of_a.load(a, (top + strip.named("strip") * rows, inner))
                with k.range(panels) as panel:
                    acc = tiles.fragment(k, wide, (rows, width), "acc", _UNIT, lanes)
                    so_far = sums.tile((strip, panel.named("panel")), _UNIT, checked=False)
                    with k.if_(inner == 0):
                        acc.copy_from(bias.tile((0, panel), _UNIT, checked=False))
                    with k.else_():
                        acc.copy_from(so_far)
                    with k.range((ops.min(remaining, self.depth) + (steps - 1)) // steps) as turn:
                        lhs = strip_of_a.tile((0, turn.named("turn")), _UNIT, checked=False)
                        acc.mma(lhs, panels_of_b.tile((turn, panel), _UNIT, checked=False))
                    with k.if_(remaining <= self.depth):
                        acc.store(out, (top + strip * rows, left + panel * width))
                    with k.else_():
                        so_far.copy_from(acc)
        return k.build()
