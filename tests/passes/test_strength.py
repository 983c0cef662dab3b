import pytest

from cubeir.passes import reduce_strength
from tests.passes.before_after import keeps, turns


@pytest.mark.parametrize(
    "before, after", [("floor_div %s, 8", "shr %s, 3"), ("mod %s, 8", "and_ %s, 7"), ("div_trunc %s, -1", "neg %s")]
)
def test_signed_division_gets_cheaper(before, after):
    turns(reduce_strength, f"%1 = {before}", f"%1 = {after}")


@pytest.mark.parametrize("operation", ["div_trunc %s, 8", "mod %s, 6", "mod %s, -8", "floor_div %n, 8", "pow %f, 2.0"])
def test_the_rest_stays_as_written(operation):
    keeps(reduce_strength, f"%1 = {operation}")


def test_fast_math_squares_by_multiplying():
    turns(reduce_strength, "%1 = pow %f, 2.0", "%1 = mul %f, %f", "fast_math")
