import math
import sys
import tracemalloc
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import cubeir as ci
from cubeir import ops
from cubeir.ir import OPERATIONS
from cubeir_backends import interpreter
from cubeir_backends.interpreter.plan import IMPLEMENTED
from tests.backends.interpreter.helpers import launch, over
from tests.processes import run_command


def test_every_row_of_the_table_is_implemented():
    assert set(OPERATIONS) == IMPLEMENTED


def test_it_owes_nothing_to_constant_folding():
    sources = [path.read_text() for path in Path(interpreter.__file__).parent.glob("*.py")]
    assert sources and not any(word in source for source in sources for word in ("folding", ".fold", "types.numbers"))


def test_emitting_gives_the_text_without_numpy(tmp_path):
    script = "import sys, cubeir as ci; k = ci.KernelBuilder('k').build()\n"
    script += "assert ci.emit(k, 'interpreter') == str(k) and 'numpy' not in sys.modules"
    run_command([sys.executable, "-c", script], tmp_path)


def test_memory_does_not_grow_with_the_grid_or_the_length_of_the_kernel():
    k, x = over(cube_dim=256)
    value = k.absolute_pos
    for _ in range(300):
        value = value + 3
    x.ref(0).atomic_max(value)
    got = np.zeros(1, np.uint32)
    tracemalloc.start()
    launch(k, got, cubes=8192, mode="checked")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert got[0] == 2**21 - 1 + 900
    assert peak < 8 << 20


def test_freed_shared_memory_counts_toward_the_limit_until_the_next_barrier():
    def two_arrays(between):
        k, _ = over()
        first, second = (k.shared(ci.u8, device.limits.max_shared_bytes * 3 // 4) for _ in range(2))
        first[0] = 1
        k.free(first)
        between(k)
        second[0] = 1
        return k.build()

    device = ci.open_device("interpreter")
    device.compile(two_arrays(lambda k: k.sync_cube()))
    with pytest.raises(ci.UnsupportedError, match="shared"):
        device.compile(two_arrays(lambda k: None))


def test_planes_have_32_units_so_a_smaller_cube_cannot_use_them():
    k, x = over(cube_dim=16)
    x[0] = ops.plane_sum(k.unit_pos)
    with pytest.raises(ci.UnsupportedError, match="32"):
        launch(k, np.zeros(1, np.uint32))


def test_atomics_give_old_values_in_the_order_of_the_units_for_long_and_short_queues():
    k, x = over(ci.f32, cube_dim=100)
    places, items = k.buffer("places", ci.u32), k.buffer("items", ci.f32, ci.ReadWrite)
    x[k.absolute_pos] = items.ref(places[k.absolute_pos]).atomic_add(x[k.absolute_pos])
    chance = np.random.default_rng(0)
    given, chosen = chance.normal(size=3000).astype(np.float32), chance.zipf(1.5, 3000).clip(0, 499).astype(np.uint32)
    got, totals, want, found = given.copy(), np.zeros(500, np.float32), np.zeros(500, np.float32), []
    launch(k, got, chosen, totals, cubes=30)
    for place, number in zip(chosen, given, strict=True):
        found.append(want[place])
        want[place] += number
    assert np.array_equal(got, found) and np.array_equal(totals, want)


def test_fma_of_f64_is_correctly_rounded_under_cancellation_and_near_underflow():
    chance = np.random.default_rng(1)
    a, b = (chance.normal(size=4000) * 2.0 ** chance.choice([0, 0, 300, -500], 4000) for _ in range(2))
    c = -a * b * chance.choice([1, 1 + 2.0**-52, 2.0**-53, 2.0**53, math.pi], 4000)
    k, x = over(ci.f64, cube_dim=100)
    i = k.absolute_pos
    x[i] = ops.fma(k.buffer("a", ci.f64)[i], k.buffer("b", ci.f64)[i], x[i])
    want = [float(Fraction(p) * Fraction(q) + Fraction(r)) for p, q, r in zip(a, b, c, strict=True)]
    launch(k, c, a, b, cubes=40)
    assert c.tolist() == want


def test_a_cast_to_bf16_is_rounded_once():
    k, x = over(ci.bf16)
    x[0] = k.scalar("just_past_a_tie", ci.f64).cast(ci.bf16)
    x[1] = k.scalar("wide", ci.i64).cast(ci.bf16)
    got = np.zeros(2, ci.bf16.dtype)
    launch(k, got, 1 + 2.0**-8 + 2.0**-40, -(2**60 + 2**52 + 1))
    assert got.astype(float).tolist() == [1 + 2.0**-7, -(2.0**60 + 2.0**53)]
