"""Random index arithmetic on two bytes, run for every pair of them. Bytes wrap often, which misleads a prover."""

import operator
import random

import numpy as np
import pytest

import cubeir as ci
from cubeir import ops
from cubeir.passes import DEFAULT, mark_exact

ARITHMETIC = [ops.add, ops.sub] * 4 + [ops.min, ops.max] * 2
ARITHMETIC += [
    ops.mul,
    ops.floor_div,
    ops.mod,
    ops.div_trunc,
    ops.rem_trunc,
    ops.and_,
    ops.or_,
    ops.xor,
    ops.shl,
    ops.shr,
]
ARITHMETIC += [ops.saturating_add, ops.saturating_sub]
COMPARISONS = [operator.lt, operator.le, operator.gt, operator.ge] * 2 + [operator.eq, operator.ne]
PAIRS = 1 << 16


class Writer:
    """Folds every value and condition that it makes into one hash for each unit."""

    def __init__(self, seed):
        self.rng, self.k = random.Random(seed), ci.KernelBuilder("bytes", cube_dim=256)
        self.t = self.rng.choice([ci.u8, ci.i8])
        self.hash = self.k.buffer("hashes", ci.u32, ci.ReadWrite).ref_unchecked(self.k.absolute_pos)
        self.state = self.k.local(self.t, self.rng.choice([0, 1, 16]))
        self.block([self.k.unit_pos.cast(self.t), self.k.cube_pos.cast(self.t)], depth=0, in_loop=False)

    def note(self, value):
        self.hash.store(self.hash.load() * 31 + value.cast(ci.u32))
        return value

    def operand(self, values):
        if self.rng.random() < 0.35:
            return self.k.const(self.t, self.rng.choice([0, 1, 1, 2, 3, 4, 7, 100, self.t.min_value, self.t.max_value]))
        return self.rng.choice(values)

    def condition(self, values):
        test = self.note(self.rng.choice(COMPARISONS)(self.rng.choice(values), self.operand(values)))
        if self.rng.random() < 0.3:
            return self.note(self.rng.choice([ops.and_, ops.or_])(~test, self.condition(values)))
        return test

    def value(self, values):
        kind, first, second = self.rng.random(), self.rng.choice(values), self.operand(values)
        if kind < 0.1:
            return ops.select(self.condition(values), first, second)
        if kind < 0.2:
            other = self.rng.choice([ci.u8, ci.i8, ci.u16, ci.i16])
            return self.rng.choice(ARITHMETIC)(first.cast(other), second.cast(other)).cast(self.t)
        if kind < 0.3:
            return self.rng.choice([ops.neg, ops.abs, lambda x: ops.clamp(x, second, self.operand(values))])(first)
        if kind < 0.45:
            scale, divide = self.rng.choice([2, 3, 4, 8]), self.rng.choice([ops.floor_div, ops.mod, ops.div_trunc])
            scaled = self.rng.choice([first, first >> 4, first & 7]) * scale + self.rng.choice([second, second & 1])
            return divide(self.note(scaled), self.rng.choice([scale, 2]))
        if kind < 0.5:
            old = self.state.load()
            self.state.store(self.rng.choice(ARITHMETIC)(old, second))
            return old
        return self.rng.choice(ARITHMETIC)(*self.rng.sample([first, second], 2))

    def block(self, values, depth, in_loop):
        k, rng, values = self.k, self.rng, list(values)
        for _ in range(rng.randrange(3, 8)):
            kind = rng.random()
            if kind < 0.4:
                values.append(self.note(self.value(values)))
            elif kind < 0.65 or depth == 3:
                self.condition(values)
            elif kind < 0.75:
                with k.if_(self.condition(values)):
                    rng.choice([k.break_, k.continue_] if in_loop else [k.return_])()
            elif kind < 0.9 or in_loop:
                for arm in lambda: k.if_(self.condition(values)), k.else_:
                    with arm():
                        self.block(values, depth + 1, in_loop)
            else:
                self.loop(values, depth)

    def loop(self, values, depth):
        step = self.rng.choice([1, 1, -1, 16, -3, self.rng.choice(values)])
        trips = self.k.local(ci.u32)
        with self.k.range(self.operand(values), self.operand(values), step, self.rng.random() < 0.3) as counter:
            trips += 1
            with self.k.if_(trips.load() == 4):
                self.k.break_()
            self.block([*values, counter, counter], depth + 1, in_loop=True)


def hashes(kernel):
    found = np.zeros(PAIRS, np.uint32)
    ci.open_device("interpreter").compile(kernel).launch(256, found)
    return found


@pytest.mark.parametrize("seed", range(25))
def test_what_ranges_prove_holds_for_every_input(seed):
    kernel = Writer(seed).k.build()
    optimised = ci.optimize(kernel)
    assert ci.optimize(optimised) is optimised
    assert np.array_equal(hashes(ci.optimize(kernel, [*DEFAULT, mark_exact])), hashes(kernel))
