import pytest

from cubeir.passes import share_guards
from tests.passes.before_after import keeps, turns


def test_an_update_tests_its_index_once():
    before = "%1 = add %n, 1; %2: u32 = read %out, %n, %c; %3 = add %2, %1; write %out, %n, %c, %3; %4 = local %1"
    after = "%1 = add %n, 1; if %c {; %2: u32 = read %out, %n, true; %3 = add %2, %1; write %out, %n, true, %3; }"
    turns(share_guards, before, f"{after}; %4 = local %1")


@pytest.mark.parametrize(
    "rest",
    [
        "write %out, %n, %d, %1",
        "write %out, %n, %c, %1; store %out, 0, %1",
        "store %out, 0, 1; write %out, %n, %c, %1",
        "sync_cube; write %out, %n, %c, %1",
    ],
    ids=["other-guard", "other-use", "store-between", "barrier-between"],
)
def test_a_read_that_cannot_join_the_write_stays(rest):
    keeps(share_guards, f"%1: u32 = read %out, %n, %c; {rest}")


def test_nesting_stays_within_its_limit():
    keeps(share_guards, "if %d {;" * 48 + "%1: u32 = read %out, %n, %c; write %out, %n, %c, %1;" + "};" * 48)
