"""What makes snapshots worth keeping: source that depends on the kernel alone, and changes little when it does."""

import difflib
import sys

import pytest

import cubeir as ci
from tests.processes import run_command
from tests.testing import stable_kernels

TARGETS = ["cuda", "opencl", "wgsl"]


def test_source_is_the_same_under_any_hash_seed_and_allocator(tmp_path):
    # Nodes hash by their address, which the allocator decides.
    runs = [("0", "pymalloc"), ("1", "malloc"), ("4242", "pymalloc_debug")]
    command = [sys.executable, stable_kernels.__file__]
    first, *others = (run_command(command, tmp_path, PYTHONHASHSEED=n, PYTHONMALLOC=kind).stdout for n, kind in runs)
    assert "@compute" in first
    for other in others:
        assert other.splitlines() == first.splitlines()


@pytest.mark.parametrize("target", TARGETS)
def test_source_does_not_depend_on_where_the_kernel_was_built(target):
    kernel = stable_kernels.many_features()
    assert ci.emit(ci.parse(str(kernel)), target, mode="validate") == ci.emit(kernel, target, mode="validate")


@pytest.mark.parametrize("extra", range(3), ids=["square", "loop", "branch"])
@pytest.mark.parametrize("target", TARGETS)
def test_an_added_statement_changes_only_the_lines_near_it(target, extra):
    before, after = (ci.emit(stable_kernels.long_kernel(each), target).splitlines() for each in (None, extra))
    edits = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    spans = [range(start, max(end, start + 1)) for kind, _, _, start, end in edits if kind != "equal"]
    changed = [line for span in spans for line in span]
    added = next(number for number, line in enumerate(after) if "777" in line)
    assert changed
    assert [after[line] for line in changed if abs(line - added) > 10] == []
