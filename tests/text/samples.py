from pathlib import Path

import cubeir as ci

FOLDER = Path(__file__).parent / "version_1"
SAMPLES = {path.stem: path.read_text(encoding="utf-8") for path in sorted(FOLDER.glob("*.cube"))}


def saxpy():
    """What saxpy.cube describes."""
    k = ci.KernelBuilder("saxpy", cube_dim=64)
    a, x, y = k.scalar("a", ci.f32), k.buffer("x", ci.f32), k.buffer("y", ci.f32, ci.ReadWrite)
    i = k.absolute_pos
    with k.if_(i < y.len()):
        y[i] = a * x[i] + y[i]
    return k.build()


def with_body(body, params="%x: buffer<f32> read_write, %n: i32, %c: bool"):
    """A text whose body starts on line 3."""
    return f"cube 1\nkernel k({params}) {{\n{body}\n}}\n"
