"""`ci.rewrite` puts a builder at each instruction."""

import numpy as np
import pytest

import cubeir as ci
from tests.text.samples import SAMPLES, saxpy, with_body


def rewritten(body, op, replacement):
    def rule(k, instruction, args):
        return replacement(k, *args) if instruction.op == op else None

    return ci.rewrite(ci.parse(with_body(body)), rule)


def test_a_rule_sees_every_instruction_with_its_operands():
    kernel, seen = ci.parse(SAMPLES["canonical"]), []
    same = ci.rewrite(kernel, lambda k, instruction, args: seen.append((instruction.op, [arg.type for arg in args])))
    assert seen == [(each.op, [arg.type for arg in each.args]) for each in kernel.walk()]
    assert same == kernel


def test_a_replacement_reaches_later_uses_and_keeps_the_name():
    new = rewritten("%a = neg %n\nif %c { store %x, %a, 1 }", "neg", lambda k, n: ~n + 1)
    assert new == ci.parse(with_body("%0 = not_ %n\n%a = add %0, 1\nif %c { store %x, %a, 1 }"))


def test_a_rule_may_build_control_flow_and_the_original_stays():
    def product_or_ten(k, instruction, args):
        if instruction.op != "mul":
            return None
        result = k.local(ci.f32, args[0] * args[1])
        with k.if_(k.unit_pos == 1):
            result.store(10)
        return result.load()

    kernel, y = saxpy(), np.ones(3, np.float32)
    ci.open_device("interpreter").compile(ci.rewrite(kernel, product_or_ten)).launch(1, 2.0, y.copy(), y)
    assert y.tolist() == [3, 11, 3]
    assert str(kernel) == str(saxpy())


def test_what_a_rule_builds_inherits_the_place():
    new = rewritten("\n%a = neg %n", "neg", lambda k, n: ~n + 1)
    assert [each.location.line for each in new.walk()] == [4, 4]


@pytest.mark.parametrize(
    ("op", "replacement", "words"),
    [
        ("neg", lambda k, n: n > 0, "gave bool for neg"),
        ("store", lambda k, x, i, value: value, "no value to replace"),
        ("store", lambda k, x, i, value: k.sync_cube(), "uniform"),
    ],
)
def test_a_wrong_rule_is_refused(op, replacement, words):
    with pytest.raises(ci.IRError, match=words):
        rewritten("%a = neg %n\n%u = unit_pos\n%d = gt %u, 0\nif %d { store %x, %a, 1 }", op, replacement)
