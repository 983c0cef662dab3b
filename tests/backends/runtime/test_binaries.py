import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from cubeir_backends.runtime import binaries, cached_binary


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CUBEIR_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_a_binary_is_built_once_for_each_key():
    assert cached_binary(["a", "b"], lambda: b"first") == b"first"
    assert cached_binary(["a", "b"], lambda: b"second") == b"first"
    assert cached_binary(["ab"], lambda: b"third") == b"third"


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-1], lambda data: data[:-1] + b"?", lambda data: bytes(len(data))],
    ids=["empty", "cut", "changed", "zeroed"],
)
def test_a_damaged_file_is_never_returned_and_is_mended(folder, damage):
    cached_binary(["key"], lambda: b"original")
    (path,) = files(folder)
    path.write_bytes(damage(path.read_bytes()))
    assert cached_binary(["key"], lambda: b"rebuilt") == b"rebuilt"
    assert cached_binary(["key"], lambda: b"again") == b"rebuilt"


def test_an_intact_file_under_another_name_is_not_trusted(folder):
    cached_binary(["one"], lambda: b"one")
    cached_binary(["two"], lambda: b"two")
    first, second = files(folder)
    first.write_bytes(second.read_bytes())
    assert [cached_binary([key], key.encode) for key in ("one", "two")] == [b"one", b"two"]


def test_a_folder_that_cannot_be_written_costs_time_only(folder):
    folder.write_text("a file is in the way")
    assert cached_binary(["key"], lambda: b"binary") == b"binary"


def test_the_folder_keeps_to_its_bound_and_keeps_what_is_in_use(folder, monkeypatch):
    monkeypatch.setattr(binaries, "MAX_BYTES", 400_000)
    cached_binary(["favourite"], lambda: b"kept")
    for number in range(100):
        for path in files(folder):
            os.utime(path, (0, path.stat().st_mtime - 10))
        assert cached_binary(["favourite"], lambda: b"rebuilt") == b"kept"
        cached_binary([str(number)], lambda: bytes(10_000))
    assert 100_000 < sum(path.stat().st_size for path in files(folder)) <= 400_000


def test_writers_that_race_and_evict_all_get_whole_binaries(monkeypatch):
    monkeypatch.setattr(binaries, "MAX_BYTES", 16 * 150_000)

    def is_whole(number):
        binary = bytes([number % 40]) * 100_000
        return cached_binary([str(number % 40)], lambda: binary) == binary

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(is_whole, range(400)))
