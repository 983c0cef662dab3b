"""Where each unit finds itself in the grid."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cubeir import ops
from cubeir.testing.conformance.trial import Cases, Trial
from cubeir.types import u32

CASES = Cases()

# The cube count and the cube's size.
_GRIDS = {"1d": ((5, 1, 1), (7, 1, 1)), "3d": ((3, 2, 4), (5, 3, 2)), "3d-with-planes": ((2, 3, 1), (8, 4, 4))}


def _linear(positions: list[Any], extents: tuple[int, int, int]) -> Any:
    return positions[0] + extents[0] * (positions[1] + extents[1] * positions[2])


@CASES.add("topology/{}", _GRIDS)
def _positions(trial: Trial, grid: str) -> None:
    cubes, size = _GRIDS[grid]
    k = trial.start(cubes, cube_dim=size)
    extents = [count * units for count, units in zip(cubes, size, strict=True)]
    absolute = [axis.ravel() for axis in np.indices(extents[::-1])][::-1]
    cube, unit = zip(*map(np.divmod, absolute, size), strict=True)
    by_axis: dict[str, Any] = {
        "absolute_pos": absolute,
        "unit_pos": unit,
        "cube_pos": cube,
        "cube_dim": size,
        "cube_count": cubes,
    }
    linear: dict[str, Any] = {
        "absolute_pos": np.arange(math.prod(extents)),
        "cube_dim": math.prod(size),
        "cube_count": math.prod(cubes),
    }
    linear |= {"unit_pos": _linear(list(unit), size), "cube_pos": _linear(list(cube), cubes)}
    for name, axes in by_axis.items():
        for suffix, want in zip(("", "_x", "_y", "_z"), (linear[name], *axes), strict=True):
            trial.expect(name + suffix, getattr(k, name + suffix), np.broadcast_to(want, absolute[0].shape))
    if "planes" in grid:
        position, units = np.asarray(linear["unit_pos"]), absolute[0].size
        trial.expect("plane_dim", k.plane_dim, lambda plane: np.full(units, plane), units)
        trial.expect("plane_pos", k.plane_pos, lambda plane: position // plane, units)
        trial.expect("unit_pos_plane", k.unit_pos_plane, lambda plane: position % plane, units)
        trial.expect(
            "a plane's first unit", ops.plane_min(k.unit_pos), lambda plane: position - position % plane, units
        )


@CASES.add("topology/more-than-65535-cubes/{}", "xyz")
def _many_cubes(trial: Trial, axis: str) -> None:
    count = 65_540
    k = trial.start(tuple(count if each == axis else 1 for each in "xyz"))
    trial.expect("cube_pos", getattr(k, f"cube_pos_{axis}") + k.cube_pos, np.arange(count) * 2)
    trial.expect("cube_count", getattr(k, f"cube_count_{axis}") + k.cube_count, np.full(count, 2 * count))


@CASES.add("topology/no-cubes")
def _no_cubes(trial: Trial) -> None:
    trial.start((3, 0))
    trial.buffer("x", u32, [1], becomes=[1])[0] = 2
