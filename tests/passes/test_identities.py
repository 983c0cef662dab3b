import pytest

from cubeir.passes import apply_identities
from tests.passes.before_after import keeps, turns

# Instructions that stay, the last one, and what takes its place.
IDENTITIES = [
    ("", "add 0, %n", "%n"),
    ("", "mul %n, 1", "%n"),
    ("", "mul %n, 0", "0:u32"),
    ("", "sub %s, %s", "0:i32"),
    ("", "xor %n, %n", "0:u32"),
    ("", "and_ %s, -1", "%s"),
    ("", "or_ %c, true", "true"),
    ("", "and_ true, %c", "%c"),
    ("", "max %n, 0", "%n"),
    ("", "shl %n, 32", "%n"),
    ("", "floor_div %s, 0", "%s"),
    ("", "mod %s, 1", "0:i32"),
    ("", "le %s, %s", "true"),
    ("", "eq %c, true", "%c"),
    ("", "mul %f, 1.0", "%f"),
    ("", "add %f, -0.0", "%f"),
    ("", "sub %f, 0.0", "%f"),
    ("", "select false, %n, %m", "%m"),
    ("", "select %c, %n, %n", "%n"),
    ("", "select %c, true, false", "%c"),
    ("%1 = not_ %c", "not_ %1", "%c"),
    ("%1 = neg %f", "neg %1", "%f"),
    ("%1 = floor %f", "floor %1", "%1"),
    ("%1 = and_ %n, 255", "and_ %1, 65535", "%1"),
    ("%1 = and_ %c, %d", "and_ %d, %1", "%1"),
    ("%1 = xor %n, %m", "xor %1, %n", "%m"),
    ("%1 = add %n, %m", "sub %1, %n", "%m"),
    ("%1 = sub %n, 3", "add %1, 3", "%n"),
    ("%1: u32 = cast %c", "ne %1, 0", "%c"),
    ("%1: u32 = read %x, 0, %c", "select %c, %1, 0", "%1"),
    ("%1 = vector %f, %g", "lane[1] %1", "%g"),
    ("%1: f32x4 = splat %f", "lane[3] %1", "%f"),
    ("%1 = with_lane[0] %v, %f; %2 = with_lane[1] %1, %g", "lane[0] %2", "%f"),
    ("%1 = lane[0] %v; %2 = lane[1] %v", "vector %1, %2", "%v"),
    ("%1 = lane[1] %v", "with_lane[1] %v, %1", "%v"),
]


@pytest.mark.parametrize("setting, last, simpler", IDENTITIES)
def test_an_identity_holds(setting, last, simpler):
    turns(apply_identities, f"{setting}; %9 = {last}; %10 = local %9", f"{setting}; %10 = local {simpler}")


@pytest.mark.parametrize(
    "there, back, value",
    [("f32 = cast", "f16 = cast", "%h"), ("i32 = cast", "u32 = cast", "%n"), ("u32 = bitcast", "f32 = bitcast", "%f")],
)
def test_a_round_trip_that_loses_nothing_goes(there, back, value):
    first = f"%1: {there} {value}"
    turns(apply_identities, f"{first}; %2: {back} %1; %3 = local %2", f"{first}; %3 = local {value}")


@pytest.mark.parametrize(
    "middle, end, value",
    [("f16", "f32", "%f"), ("bf16", "f16", "%h"), ("u8", "u32", "%n"), ("f32", "u32", "%n"), ("i64", "f32", "%f")],
)
def test_a_round_trip_that_may_lose_something_stays(middle, end, value):
    keeps(apply_identities, f"%1: {middle} = cast {value}; %2: {end} = cast %1")


@pytest.mark.parametrize("operation", ["mul %f, 0.0", "sub %f, %f", "add %f, 0.0", "sub %f, -0.0", "eq %f, %f"])
def test_what_is_wrong_for_some_float_stays(operation):
    keeps(apply_identities, f"%1 = {operation}")


def test_floats_are_not_reassociated():
    keeps(apply_identities, "%1 = add %f, 1.0; %2 = add %1, 2.0")


def test_fast_math_lets_a_zero_lose_its_sign():
    turns(apply_identities, "%1 = add %f, 0.0; store %floats, 0, %1", "store %floats, 0, %f", "fast_math")


def test_integer_constants_join_unless_a_name_would_be_lost():
    turns(apply_identities, "%1 = add %n, 1; %2 = add %1, 2", "%1 = add %n, 1; %2 = add %n, 3")
    keeps(apply_identities, "%base = add %n, 1; %2 = add %base, 2")


def test_exact_steps_do_not_join_since_their_sum_may_overflow():
    keeps(apply_identities, "%1 = add[exact] %s, 2147483647; %2 = add[exact] %1, 2147483647")


def test_a_negated_condition_swaps_the_arms():
    before = "%1 = not_ %c; if %1 { store %out, 0, 1 } else { return }"
    turns(apply_identities, before, "%1 = not_ %c; if %c { return } else { store %out, 0, 1 }")


def test_a_range_of_one_trip_is_its_body():
    turns(apply_identities, "%1 = range 3:u32, 4, 1 { store %out, %1, 1 }", "store %out, 3, 1")
    keeps(apply_identities, "%1 = range 3:u32, 4, 1 {; if %c { break }; store %out, %1, 1; }")
