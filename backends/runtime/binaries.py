"""Native binaries on disk, so that a second process does not pay the compiler again.

A file is a checksum of its key and contents, then the contents. One that does not match is compiled anew, so a driver
never sees a damaged binary. Files appear atomically and need no lock.
"""

import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from cubeir.cache import cache_folder, write_atomically

MAX_BYTES = 256 << 20
# Each of 16 folders keeps to its share, so that making room looks at few files.
_FOLDERS = 16
_DISK_BLOCK = 4096
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def cached_binary(key: Sequence[str], build: Callable[[], bytes]) -> bytes:
    """Give what `build` gives, from disk if it is there. `key` holds all that the result depends on."""
    name = hashlib.sha256(ascii(list(key)).encode()).hexdigest()
    path = cache_folder() / "binaries-1" / name[0] / name
    binary = _read(path)
    if binary is None:
        binary = build()
        write_atomically(path, _checksum(path, binary) + binary)
        _make_room(path.parent)
    return binary


def _checksum(path: Path, binary: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + binary).digest()


def _read(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    binary = stored[_CHECKSUM_BYTES:]
    if stored[:_CHECKSUM_BYTES] != _checksum(path, binary):
        return None
    with suppress(OSError):
        os.utime(path)
    return binary


def _make_room(folder: Path) -> None:
    """Delete the files used longest ago, until the folder is within its share. Others may be doing the same."""
    files = []
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):
                status = entry.stat()
                files.append((status.st_mtime_ns, max(status.st_size, _DISK_BLOCK), entry.path))
    kept = 0
    for _, size, path in sorted(files, reverse=True):
        kept += size
        if kept > MAX_BYTES // _FOLDERS:
            with suppress(OSError):
                Path(path).unlink()
