import pytest

from cubeir.passes import fold_constants
from tests.passes.before_after import keeps, turns


def test_constants_flow_along_a_chain_and_wrap():
    before = "%1 = add 4294967295:u32, 3; %2 = mul %1, 21; write %out, 0, true, %2"
    turns(fold_constants, before, "write %out, 0, true, 42:u32")


def test_unused_values_and_inexact_functions_stay():
    keeps(fold_constants, "%1 = add %n, 1; %2 = sin 1.0:f32")


def test_a_constant_branch_leaves_its_arm():
    turns(fold_constants, "%1 = gt 2:u32, 3; if %1 { store %out, 0, 1 } else { store %out, 0, 2 }", "store %out, 0, 2")


@pytest.mark.parametrize("value, stored", [(2, 1), (9, 2)])
def test_a_constant_switch_leaves_its_case(value, stored):
    before = f"switch {value}:u32 {{; case 1, 2 {{ store %out, 0, 1 }}; default {{ store %out, 0, 2 }}; }}"
    turns(fold_constants, before, f"store %out, 0, {stored}")


def test_an_access_that_is_switched_off_gives_zero():
    before = """
        %1: u32 = read %x, 0, false
        %2 = modify[add] %out, 0, false, %n
        write %out, 1, false, %n
        store %out, %1, %2
    """
    turns(fold_constants, before, "store %out, 0, 0")


@pytest.mark.parametrize("bounds", ["5:u32, 5, 1", "0, %n, 0", "0, %s, -1"])
def test_a_range_without_trips_goes(bounds):
    turns(fold_constants, f"%1 = range {bounds} {{ store %out, %1, 1 }}", "")


def test_nothing_follows_a_jump():
    before = "loop {; if true { break }; store %out, 0, 1; }; if %c { return } else { return }; store %out, 1, 1"
    turns(fold_constants, before, "loop { break }; if %c { return } else { return }")


def test_a_failing_check_stays_for_the_mode_to_decide():
    keeps(fold_constants, "%1 = check %x, 5:u32, 4, true; write %out, 5, %1, %n")
