import pytest

from cubeir.passes import reuse_shared_memory
from tests.passes.before_after import count, kernel, turns

TWO = "%a: shared<u32, 8> = shared; %b: shared<u32, 4> = shared"
USE_A, USE_B = "write %a, 0, true, %n", "write %b, 0, true, %n"


def test_a_freed_array_serves_the_next():
    after = "%a_or_b: shared<u32, 8> = shared; write %a_or_b, 0, true, %n; sync_cube; write %a_or_b, 0, true, %n"
    turns(reuse_shared_memory, f"{TWO}; {USE_A}; free %a; sync_cube; {USE_B}", after)


@pytest.mark.parametrize(
    "body",
    [
        f"{USE_A}; sync_cube; {USE_B}",
        f"{USE_A}; free %a; {USE_B}",
        f"{USE_A}; sync_cube; free %a; {USE_B}",
        f"{USE_A}; free %a; if %c {{ sync_cube }}; {USE_B}",
        f"{USE_A}; free %a; if %c {{; sync_cube; {USE_B}; }}; {USE_B}",
        f"{USE_B}; {USE_A}; free %a; sync_cube; {USE_B}",
        f"%1 = range 0, %n, 1 {{; {USE_A}; free %a; sync_cube; {USE_B}; }}",
        f"{USE_A}; free %a; sync_cube; store %b, 0, 1",
    ],
    ids=["no-free", "no-barrier", "early-barrier", "unsure-barrier", "use-outside", "used-before", "loop", "not-split"],
)
def test_arrays_that_may_live_together_stay_apart(body):
    result = reuse_shared_memory(kernel(f"{TWO}; {body}"))
    assert (count(result, "shared"), count(result, "free")) == (2, 0)


def test_a_barrier_inside_the_later_loop_is_enough():
    body = f"{TWO}; {USE_A}; free %a; %1 = range 0, %n, 1 {{; sync_cube; {USE_B}; }}"
    assert count(reuse_shared_memory(kernel(body)), "shared") == 1


def test_small_arrays_fit_in_a_large_one_at_their_alignment():
    before = """
        %1: shared<u32, 16> = shared
        %2: shared<f32, 5> = shared
        %3: shared<f32, 4> = shared
        write %1, 0, true, %n
        free %1
        sync_cube
        write %2, %n, true, %f
        write %3, %n, true, %v
        write[unaligned] %3, 1, true, %v
    """
    after = """
        %1: shared<u32, 16> = shared[8]
        write %1, 0, true, %n
        sync_cube
        write %1, %n, true, %f
        %2 = add %n, 3
        write %1, %2, true, %v
        write[unaligned] %1, 7, true, %v
    """
    turns(reuse_shared_memory, before, after)


def test_types_share_only_where_the_target_allows():
    body = (
        f"%a: shared<u32, 8> = shared; %b: shared<f32, 4> = shared; {USE_A}; free %a; sync_cube; write %b, 0, true, %f"
    )
    assert count(reuse_shared_memory(kernel(body)), "shared") == 1
    assert count(reuse_shared_memory(kernel(body), across_types=False), "shared") == 2
