"""Kernels put together by hand, as a pass might."""

import attrs
import pytest

import cubeir as ci
from cubeir.ir import TRUE, Branch, Const, Instruction, Kernel, Loop, Param, RangeLoop, Var
from tests.scope.helpers import refused
from tests.text.samples import with_body

N, A = Var(ci.i32, "n"), Var(ci.i32, "a")
ONE = Const(ci.i32, 1)
DEFINE_A, USE_A = Instruction("neg", (N,), A), Instruction("neg", (A,), Var(ci.i32))
LANES = Const.of(ci.vec(ci.i32, 2), 1)


def kernel_of(*body):
    return Kernel("k", (Param(N),), body)


def test_a_well_formed_kernel_passes():
    assert ci.verify(kernel_of(DEFINE_A, Loop.of((USE_A, Instruction("break"))))) is None


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ([USE_A, DEFINE_A], "a before it is defined"),
        ([Instruction("neg", (A,), A)], "a before it is defined"),
        ([DEFINE_A, DEFINE_A], "defined once"),
        ([Branch.of(TRUE, (DEFINE_A,), (USE_A,))], "outside the block"),
        ([RangeLoop.of(A, (N, N, ONE), ()), USE_A], "outside the block"),
        ([RangeLoop.of(A, (N, N, ONE), (), ("unroll",))], "constant bounds"),
        ([Branch.of(TRUE, (Instruction("continue"),))], "outside any loop"),
        ([Instruction("negate", (N,), A)], "no operation 'negate'"),
        ([Instruction("add", (N,), A)], "(a, b)"),
        ([Instruction("lt", (N, N), A)], "gives bool here, not i32"),
        ([Instruction("neg", (N,))], "not nothing"),
        ([Instruction("sync_cube", (), Var(None))], "a Var with a type"),
        ([Instruction("neg", (N,), Var(ci.i32, 7))], "as its name"),
        ([Instruction("neg", (Const(ci.i32, 2**31),), A)], "Const"),
        ([Instruction("neg", (Const(ci.f32, 0.1),), Var(ci.f32))], "Const"),
        ([Instruction("neg", (Const(ci.f32, 1),), Var(ci.f32))], "Const"),
        ([Instruction("neg", (Const(LANES.type, [1, 2]),), Var(LANES.type))], "Const"),
        ([Instruction("neg", (1,), A)], "Const"),
        ([Instruction("neg", [N], A)], "tuple"),
        ([Instruction("lane", (LANES,), A, (1,)), Instruction("lane", (LANES,), Var(ci.i32), (1.0,))], "options"),
        ([Instruction("if", (TRUE,), None, (), ((), ()))], "must be a Branch"),
        ([Instruction("sync_cube", (), None, (), ((),))], "0 block"),
        ([Loop.of([Instruction("break")])], "tuple"),
        (["sync_cube"], "expected an Instruction"),
    ],
)
def test_a_broken_body_is_refused(body, words):
    with refused(words):
        ci.verify(kernel_of(*body))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"name": None}, "name"),
        ({"cube_dim": (1, 1)}, "cube_dim"),
        ({"index_type": ci.i32}, "u32 or u64"),
        ({"params": (N,)}, "parameter"),
        ({"params": (Param(N), Param(Var(ci.f32, "n")))}, "two parameters"),
    ],
)
def test_a_broken_header_is_refused(change, words):
    with refused(words):
        ci.verify(attrs.evolve(kernel_of(), **change))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("%s = subslice %x, 1, 2\nstore %s, 0, 1", "'x' is read-only"),
        ("%t: constant<f32, 1> = table 1\nstore %t, 0, 1", "'t' is read-only"),
        ("%t: constant<i32, 1> = table %n", "holds constants"),
        ("loop { %s: shared<f32, 4> = shared }", "outermost block"),
        ("%s: shared<f32, 4> = shared\n%p = subslice %s, 0, 1\nfree %s\nload %p, 0", "after it was freed"),
        ("%a = slice %x\n%b = slice %y\nselect true, %a, %b", "different lists"),
    ],
)
def test_memory_is_followed_through_its_views(body, words):
    with pytest.raises(ci.IRError, match=words):
        ci.parse(with_body(body, "%x: buffer<f32>, %y: buffer<f32>, %n: i32"))


def test_nesting_far_past_the_limit_does_not_overflow_the_stack():
    loop = Loop.of(())
    for _ in range(5000):
        loop = Loop.of((loop,))
    with refused("48"):
        ci.verify(kernel_of(loop))


def test_the_limit_on_instructions_is_exact():
    def unrolled(count):
        bounds = Const(ci.i32, 0), Const(ci.i32, count), ONE
        return kernel_of(RangeLoop.of(A, bounds, (Instruction("sync_cube"),), ("unroll",)))

    ci.verify(unrolled(2_000_000))
    with refused("2,000,000"):
        ci.verify(unrolled(2_000_001))
