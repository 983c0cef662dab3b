"""The folder where work is remembered between processes. Losing it, or any file in it, costs time only."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """Give CUBEIR_CACHE_DIR, else the user's cache folder for cubeir. It may not exist yet."""
    chosen = os.environ.get("CUBEIR_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else user_cache_path("cubeir")


def write_atomically(path: Path, data: bytes) -> None:
    """Write a cache file so that no reader sees half of it. Where that cannot be done, do nothing."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(dir=path.parent, suffix=".draft")
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(data)
            Path(draft).replace(path)
        finally:
            Path(draft).unlink(missing_ok=True)
