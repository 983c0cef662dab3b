"""cubeir's pytest plug-in. It stands outside `cubeir`, so that a run without the fixture does not import that."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from syrupy.assertion import SnapshotAssertion

    from cubeir.testing.snapshots import KernelSnapshot

SOME_DESELECTED = pytest.StashKey[bool]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini(
        "kernel_snapshot_dir",
        "folder for the files of kernel_snapshot, relative to the rootdir (default: __snapshots__ beside each test)",
    )


def pytest_deselected(items: Sequence[pytest.Item]) -> None:
    if items:
        items[0].config.stash[SOME_DESELECTED] = True


@pytest.fixture
def kernel_snapshot(snapshot: SnapshotAssertion) -> KernelSnapshot:
    """kernel_snapshot(kernel, backends=("cuda", "opencl", "wgsl"), name=None, **emit_options)

    Compares the kernel's source with one plain file for each backend. --snapshot-update rewrites the files.
    """
    from cubeir.testing.snapshots import KernelSnapshot

    return KernelSnapshot(snapshot)
