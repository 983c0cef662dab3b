import pytest

from cubeir.passes import forward_accesses, promote_arrays, promote_locals
from tests.passes.before_after import keeps, turns


def test_a_local_gives_its_latest_value():
    before = "%1 = local %n; if %c {; %2 = get %1; set %1, %m; %3 = get %1; store %out, %2, %3; }"
    turns(promote_locals, before, "%1 = local %n; if %c {; set %1, %m; store %out, %n, %m; }")


def test_a_local_that_a_branch_or_loop_may_change_is_read_again():
    keeps(promote_locals, "%1 = local %n; if %c { set %1, %m }; %2 = get %1")
    keeps(promote_locals, "%1 = local %n; loop {; %2 = get %1; if %c {; set %1, %m; continue; }; break; }; %3 = get %1")


def test_an_arm_that_leaves_changes_nothing_after_it():
    start = "%1 = local %n; if %c {; set %1, %m; return; }"
    turns(promote_locals, f"{start}; %2 = get %1; store %out, 0, %2", f"{start}; store %out, 0, %n")


def test_a_value_takes_the_name_of_the_local_that_it_replaces():
    before = "%1 = add %n, %m; %sum = local %1; %2 = get %sum; store %out, 0, %2"
    turns(promote_locals, before, "%sum = add %n, %m; %sum.1 = local %sum; store %out, 0, %sum")


def test_a_read_gives_what_was_written_or_read():
    before = """
        write %out, %n, true, %m
        %1: u32 = read %out, %n, true
        %2: u32 = read %x, %n, %c
        sync_cube
        %3: u32 = read %x, %n, %c
        store %out, %1, %3
    """
    turns(
        forward_accesses, before, "write %out, %n, true, %m; %2: u32 = read %x, %n, %c; sync_cube; store %out, %m, %2"
    )


def test_a_private_array_starts_as_zeros():
    start = "%a: private<u32, 4> = array; write %a, 1, true, %n"
    turns(forward_accesses, f"{start}; %1: u32 = read %a, 0, %c; %2 = local %1", f"{start}; %2 = local 0:u32")
    keeps(forward_accesses, f"{start}; write %a, %m, %c, %n; %1: u32 = read %a, 0, true")


def test_a_table_at_a_constant_position_gives_its_item():
    table = "%lut: constant<u32, 2> = table 5, 7"
    turns(forward_accesses, f"{table}; %1: u32 = read %lut, 1, true; %2 = local %1", f"{table}; %2 = local 7:u32")
    turns(forward_accesses, f"{table}; %1: u32 = read %lut, 1, %c", f"{table}; %1 = select %c, 7:u32, 0")
    keeps(
        forward_accesses,
        f"{table}; %1: u32 = read %lut, 2, %c; %2: f32 = read %lut, 0, true; %3: u32 = read %lut, %n, %c",
    )


def test_a_guarded_read_still_gives_zero():
    write = "write %out, %n, %c, %m"
    turns(forward_accesses, f"{write}; %1: u32 = read %out, %n, %c", f"{write}; %1 = select %c, %m, 0")
    keeps(forward_accesses, f"{write}; %1: u32 = read %out, %n, %d")


@pytest.mark.parametrize(
    "between",
    [
        "write %out, %m, true, %n",
        "write %out, 0, true, %v",
        "%1 = subslice %out, 1, %m; store %1, 0, 5",
        "%1 = modify[add] %out, %m, true, %n",
        "sync_cube",
        "if %c { write %out, %n, true, %n }",
        "loop {; if %c { break }; sync_cube; }",
    ],
)
def test_what_may_change_an_item_ends_what_is_known_of_it(between):
    keeps(forward_accesses, f"write %out, %n, true, %m; {between}; %9: u32 = read %out, %n, true")


def test_a_later_write_in_a_loop_counts_too():
    keeps(forward_accesses, "write %out, 0, true, %m; loop {; %1: u32 = read %out, 0, true; write %out, 0, true, %n; }")


def test_neighbours_and_other_buffers_do_not_overlap():
    start = "%1 = add %n, 1; write %out, %n, true, %m; write %out, %1, true, %n; write %floats, %n, true, %f"
    turns(forward_accesses, f"{start}; %2: u32 = read %out, %n, true; %3 = local %2", f"{start}; %3 = local %m")


def test_unaligned_neighbours_do_overlap():
    writes = "write[unaligned] %floats, 4, true, %v; write[unaligned] %floats, 5, true, %v"
    keeps(forward_accesses, f"{writes}; %1: f32x2 = read[unaligned] %floats, 4, true")


def test_an_array_with_constant_positions_becomes_locals():
    before = "%a: private<u32, 9> = array; write %a, 2, %c, %n; %1: u32 = read %a, 2, true; %2: u32 = read %a, 0, %d"
    after = """
        %a_0 = local 0:u32
        %a_2 = local 0:u32
        %4 = get %a_2
        %5 = select %c, %n, %4
        set %a_2, %5
        %1 = get %a_2
        %2 = get %a_0
        %3 = select %d, %2, 0
    """
    turns(promote_arrays, before, after)


@pytest.mark.parametrize("other_use", ["%1: u32 = read %a, %n, %c", "%1: u32x2 = read %a, 0, true", "%1 = load %a, 0"])
def test_any_other_use_keeps_the_array(other_use):
    keeps(promote_arrays, f"%a: private<u32, 4> = array; write %a, 0, true, %n; {other_use}")
