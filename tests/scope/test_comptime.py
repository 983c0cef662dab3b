import copy

import pytest

import cubeir as ci
from tests.scope.helpers import refused


def test_copies_share_a_cell_and_nothing_is_emitted(k):
    cell = ci.ComptimeCell(1)
    with k.if_(False):
        copy.copy(cell).store([2])
    assert cell.read() == [2]
    assert [each.op for each in k.build().walk()] == ["if"]


def test_a_constant_value_is_the_same_key_as_its_int(k):
    registry = ci.Registry()
    registry.insert(k.const(ci.u8, 3) + 4, "seven")
    copy.copy(registry).insert(2, "two")
    assert (registry.find(7), registry.find(k.const(ci.i64, 2))) == ("seven", "two")
    assert list(registry) == [2, 7]


def test_a_missing_or_runtime_key_is_refused(k):
    registry = ci.Registry()
    registry.insert("a", 1)
    with refused("['a']"):
        registry.find("b")
    with refused("known while building"):
        registry.insert((1, k.unit_pos), 1)


def test_an_option_holds_a_thing_or_nothing():
    some, none = ci.ComptimeOption.some(None), ci.ComptimeOption.none()
    assert (some.is_some, some.map(repr).unwrap()) == (True, "None")
    assert not none.map(pytest.fail).is_some
    with refused(".is_some"):
        none.unwrap()


@pytest.mark.parametrize("container", [ci.ComptimeCell(1), ci.Registry(), ci.ComptimeOption.some(1)])
def test_a_container_is_no_operand(k, container):
    for use in (lambda: k.unit_pos + container, lambda: container * k.unit_pos, lambda: container == k.unit_pos):
        with refused("only while building"):
            use()
