import operator

import numpy as np
import pytest

import cubeir as ci
from tests.scope.helpers import refused

F32X4 = ci.vec(ci.f32, 4)
BINARY = ["add", "sub", "mul", "floordiv", "mod", "and_", "or_", "xor", "lshift", "rshift"]
COMPARISONS = ["lt", "le", "gt", "ge", "eq", "ne"]


@pytest.mark.parametrize("name", BINARY + COMPARISONS)
def test_an_operator_is_pythons_with_a_number_on_either_side(r, name):
    apply = getattr(operator, name)
    r.record(apply(-r.x[7], r.x[3]), apply(-r.x[7], 3), apply(-7, r.x[3]), apply(np.int64(-7), r.x[3]))
    assert r.results() == [apply(-7, 3)] * 4


@pytest.mark.parametrize("name", BINARY)
def test_augmented_assignment_loads_and_stores(r, name):
    variable, item = r.k.local(ci.i32, 7), r.x.ref(7)
    for ref in (variable, item):
        assert getattr(operator, f"i{name.rstrip('_')}")(ref, 3) is ref
    r.record(variable.load(), r.x[7])
    assert r.results() == [getattr(operator, name)(7, 3)] * 2


def test_unary_operators(r):
    r.record(-r.x[5], abs(-r.x[5]), ~r.x[5], ~(r.x[5] > 0))
    assert r.results() == [-5, 5, -6, False]


def test_arithmetic_on_constants_is_constant_and_emits_nothing(k):
    assert ((k.const(ci.u8, 200) + 100) * 2).cast(ci.f32).constant == 88.0
    assert (k.const(F32X4, [1, 2, 3, 4]) / 2)[2].constant == 1.5
    assert k.build().body == ()
    assert (k.unit_pos * 0).constant is None


def test_a_scalar_spreads_over_lanes_and_a_cast_keeps_them(k):
    v, x = k.scalar("v", F32X4), k.scalar("x", ci.f32)
    assert (x * v).type is ci.ops.select(v > 0, x, 0).type is ci.ops.clamp(x, v, 1).type is F32X4
    assert (v < x).type is ci.vec(ci.bool_, 4)
    assert v.cast(ci.i8).type is v.cast(ci.vec(ci.i8, 4)).type is ci.vec(ci.i8, 4)
    assert v.bitcast(ci.vec(ci.u64, 2)).type is ci.vec(ci.u64, 2)


def test_a_shifts_count_is_any_integer(r):
    r.record(r.x[1] << r.k.const(ci.u64, 2**40 + 3), r.x[8] >> r.x[2].cast(ci.u8), r.x[1].cast(ci.u8) << 9)
    assert r.results() == [8, 2, 2]


def test_lanes_are_read_and_replaced_by_number_or_by_value(r):
    v = r.x.load(4, lanes=4)
    r.record(v[1], v[r.x[2]], *v.with_lane(0, -1).with_lane(r.x[3], -2), v[0])
    assert r.results() == [5, 6, -1, 5, 6, -2, 4]


def test_values_are_dict_keys_by_identity(k):
    one, same_number = k.const(ci.i32, 1), k.const(ci.i32, 1)
    assert {one: "a", same_number: "b"}[one] == "a"


def test_a_name_shows_in_the_text(k):
    value = k.unit_pos + 1
    assert value.named("acc") is value
    assert "%acc: u32 = add" in str(k.build())


def test_ops_takes_operands_by_name(r):
    r.record(ci.ops.select(if_false=r.x[2], cond=r.x[0] > 0, if_true=1), ci.ops.clamp(r.x[9], lo=0, hi=4))
    assert r.results() == [2, 4]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda i, v: i + i.cast(ci.u32), "i32 and u32"),
        (lambda i, v: v.cast(ci.tf32) * v, "tf32x4 and f32x4"),
        (lambda i, v: v + v.bitcast(ci.vec(ci.f64, 2)).cast(ci.f32), "2 and 4 lanes"),
        (lambda i, v: i * 0.5, "does not fit i32"),
        (lambda i, v: i < 2**31, "does not fit i32"),
        (lambda i, v: i / i, "//"),
        (lambda i, v: v & v, "integers or bools"),
        (lambda i, v: v << 1, "only integers"),
        (lambda i, v: (i > 0) + (i > 1), "not bool"),
        (lambda i, v: (i > 0) < (i > 1), "not bool"),
        (lambda i, v: ci.ops.sqrt(i), "floats"),
        (lambda i, v: ci.ops.select(i > 0, 1, 0), "no typed operand"),
        (lambda i, v: ci.ops.add(i), "add(a, b)"),
        (lambda i, v: i.cast(F32X4), "keeps the lanes"),
        (lambda i, v: i.bitcast(ci.f64), "same total size"),
        (lambda i, v: (i > 0).bitcast(ci.u8), "cannot bitcast"),
        (lambda i, v: v[4], "no lane 4"),
        (lambda i, v: v[-1], "no lane -1"),
        (lambda i, v: operator.setitem(v, 0, 1), "with_lane"),
        (lambda i, v: v.field("x"), "no field"),
        (lambda i, v: bool(i), "k.if_"),
        (lambda i, v: 0 < i < 9, "k.if_"),
        (lambda i, v: range(i), "k.range"),
    ],
)
def test_a_wrong_operand_is_named(k, call, words):
    with refused(words):
        call(k.scalar("i", ci.i32), k.scalar("v", F32X4))


@pytest.mark.parametrize(
    "use",
    [
        lambda ref, value: ref + 1,
        lambda ref, value: value * ref,
        lambda ref, value: ref == 0,
        lambda ref, value: value != ref,
        lambda ref, value: -ref,
        lambda ref, value: bool(ref),
        lambda ref, value: range(ref),
        lambda ref, value: ref.cast(ci.f32),
        lambda ref, value: ref.store(ref),
        lambda ref, value: ci.ops.min(ref, value),
        lambda ref, value: value[ref],
        lambda ref, value: operator.setitem(ref, 0, 1),
    ],
)
def test_a_ref_never_loads_by_itself(k, use):
    with refused(".load()"):
        use(k.local(ci.u32), k.unit_pos)
