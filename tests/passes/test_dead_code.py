from cubeir.passes import remove_dead_code, remove_dead_stores
from tests.passes.before_after import keeps, turns


def test_unused_values_and_the_branches_around_them_go():
    turns(remove_dead_code, "%1 = load %x, 1; %2 = gt %1, 7; if %2 { %3 = mul %1, 77 }", "")


def test_a_local_that_only_feeds_itself_goes_with_its_loop():
    before = "%1 = local 0:u32; %2 = range 0, %n, 1 {; %3 = get %1; %4 = add %3, %2; set %1, %4; if %c { break }; }"
    turns(remove_dead_code, before, "")


def test_a_loop_that_acts_keeps_its_jumps():
    keeps(remove_dead_code, "loop {; if %c { break }; if %d { continue }; store %out, 0, 1; }")


def test_atomics_barriers_and_writes_to_shared_memory_stay():
    keeps(
        remove_dead_code, "%1: shared<u32, 4> = shared; write %1, 0, true, %n; sync_cube; %2 = atomic[add] %out, 0, 1"
    )


def test_unused_arrays_go():
    turns(
        remove_dead_code, "%1: shared<u32, 4> = shared; %2: private<u32, 4> = array; write %2, 0, %c, %n; free %1", ""
    )


def test_a_jump_to_where_control_goes_anyway_goes():
    before = "%1 = range 0, %n, 1 {; store %out, %1, 1; if %c { continue }; }; if %d { return }"
    turns(remove_dead_code, before, "%1 = range 0, %n, 1 { store %out, %1, 1 }")


def test_a_return_at_the_end_of_a_loop_stays():
    keeps(remove_dead_code, "loop {; store %out, 0, 1; return; }")


def test_an_overwritten_write_goes():
    turns(remove_dead_stores, "write %out, %n, %c, %n; write %out, %n, true, %m", "write %out, %n, true, %m")


def test_a_write_that_may_be_seen_stays():
    for between in "%1: u32 = read %out, %m, true", "%1 = load %out, %m", "sync_cube", "if %d { return }":
        keeps(remove_dead_stores, f"write %out, %n, true, %n; {between}; write %out, %n, true, %m")


def test_a_write_stays_unless_the_later_one_surely_covers_it():
    keeps(remove_dead_stores, "write %out, %n, true, %n; write %out, %n, %c, %m")
    keeps(remove_dead_stores, "write %floats, 0, true, %v; write %floats, 0, true, %f")


def test_a_local_is_declared_where_it_gets_its_first_useful_value():
    before = "%1 = local 0:u32; %2 = add %n, 1; set %1, %n; set %1, %2; %3 = get %1; if %c { set %1, %m }"
    turns(remove_dead_stores, before, "%2 = add %n, 1; %1 = local %2; %3 = get %1; if %c { }")


def test_a_store_that_the_next_trip_reads_stays():
    keeps(remove_dead_stores, "%1 = local 0:u32; loop {; %2 = get %1; if %c { break }; set %1, %n; }")


def test_a_store_that_a_break_carries_out_stays():
    keeps(remove_dead_stores, "%1 = local 0:u32; loop {; set %1, %n; if %c { break }; set %1, %m; }; %2 = get %1")
