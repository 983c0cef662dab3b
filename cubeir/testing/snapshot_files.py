"""Where snapshots are kept, and which of the files there a run may call unused."""

from __future__ import annotations

import hashlib
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import pytest
from syrupy.data import Snapshot, SnapshotCollection
from syrupy.extensions.single_file import SingleFileSnapshotExtension
from syrupy.location import PyTestLocation

from cubeir.lookup import list_backends
from pytest_cubeir import SOME_DESELECTED

_SUFFIXES = {"cuda": "cu", "opencl": "cl"}
# What some file system refuses, and the sign that escapes it.
_UNSAFE = re.compile(r'[^ -~]|[\\/?*:|"<>%]')
_LONGEST_PART = 100


def file_ending(backend: str, label: str | int) -> str:
    """What follows the test's name: `[label]` for a named snapshot or `.1` for a second one, then the suffix."""
    middle = f"[{_safe(label)}]" if isinstance(label, str) else f".{label}" if label else ""
    return f"{middle}.{_suffix(backend)}"


def _suffix(backend: str) -> str:
    return _SUFFIXES.get(backend) or re.sub(r"\W", "_", backend, flags=re.ASCII)[:30]


def _safe(text: str) -> str:
    """Part of a file's name, on any system. Different texts stay different."""
    escaped = _UNSAFE.sub(lambda match: "%" + match[0].encode(errors="surrogatepass").hex("%").upper(), text)
    if len(escaped) <= _LONGEST_PART:
        return escaped
    return f"{escaped[: _LONGEST_PART - 13]}~{hashlib.sha256(escaped.encode()).hexdigest()[:12]}"


def _test_stem(test: PyTestLocation) -> str:
    function, bracket, parameters = test.snapshot_name.partition("[")
    return f"{function}[{_safe(parameters[:-1])}]" if bracket else function


class SourceFiles(SingleFileSnapshotExtension):
    """One file a snapshot, as `<folder>/<test module>/<test><ending>`. Syrupy's `index` is the ending."""

    @classmethod
    def get_snapshot_name(cls, *, test_location: PyTestLocation, index: Any = 0) -> str:
        return _test_stem(test_location) + str(index).rpartition(".")[0]

    @classmethod
    def get_location(cls, *, test_location: PyTestLocation, index: Any) -> str:
        return str(Path(cls.dirname(test_location=test_location), f"{_test_stem(test_location)}{index}"))

    @classmethod
    def dirname(cls, *, test_location: PyTestLocation) -> str:
        config, module = test_location.item.config, Path(test_location.filepath)
        if not (chosen := config.getini("kernel_snapshot_dir")):
            return super().dirname(test_location=test_location)
        # The tests' own folders are mirrored, since two of them may hold modules of one name.
        roots = [config.rootpath / path for path in config.getini("testpaths")]
        root = roots[0] if len(roots) == 1 and module.parent.is_relative_to(roots[0]) else config.rootpath
        below = module.parent.relative_to(root if module.is_relative_to(root) else module.anchor)
        return str(config.rootpath / chosen / below / module.stem)

    @classmethod
    def matches_test_location(cls, *, test_location: PyTestLocation, snapshot_location: str) -> bool:
        in_its_folder = Path(snapshot_location).parent.name == test_location.basename
        return in_its_folder and test_location.matches_snapshot_site(snapshot_location)

    def owns_snapshot_collection(self, *, filepath: str, test_location: PyTestLocation) -> bool:
        """Whether the file is this run's to judge. If so, and no test uses it, `--snapshot-update` deletes it."""
        file, session = Path(filepath), test_location.item.session
        if file.parent.parent != Path(self.discovery_dirname(test_location=test_location)):
            return False
        if file.suffix[1:] not in map(_suffix, ["cube", *list_backends()]):
            return False
        module = Path(test_location.filepath).with_name(f"{file.parent.name}.py")
        stems = _selected_stems(session).get(module)
        if stems is None:
            return not module.exists() and file.name.lower().startswith("test")
        return _runs_whole_modules(session.config) or file.name.startswith(stems)

    def read_snapshot_collection(self, *, snapshot_location: str) -> SnapshotCollection:
        collection = SnapshotCollection(location=snapshot_location)
        collection.add(Snapshot(name=Path(snapshot_location).stem))
        return collection

    def read_snapshot_data_from_location(self, **place: Any) -> Any:
        saved = super().read_snapshot_data_from_location(**place)
        return saved and with_plain_line_ends(saved)


def with_plain_line_ends(source: bytes) -> bytes:
    """Without what a checkout or an editor on Windows adds."""
    return source.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")


@lru_cache(maxsize=1)
def _selected_stems(session: pytest.Session) -> dict[Path, tuple[str, ...]]:
    """For each module with tests in this run, how the names of their files begin."""
    stems: dict[Path, list[str]] = {}
    for item in session.items:
        if isinstance(item, pytest.Function):
            stem = _test_stem(PyTestLocation(item))
            stems.setdefault(item.path, []).extend([f"{stem}.", f"{stem}["])
    return {module: tuple(found) for module, found in stems.items()}


def _runs_whole_modules(config: pytest.Config) -> bool:
    names_tests = any("::" in argument for argument in config.args)
    return not (names_tests or config.getoption("lf", False) or config.stash.get(SOME_DESELECTED, False))
