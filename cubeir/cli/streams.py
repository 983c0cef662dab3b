"""Kernels in, and results and messages out. Colour is for terminals only."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TextIO

from cubeir.errors import CubeError
from cubeir.ir import Kernel


def read_kernel(file: str) -> Kernel:
    from cubeir.text import MAX_TEXT_BYTES, parse

    if file == "-":
        return parse(sys.stdin.buffer.read(MAX_TEXT_BYTES + 1), "<stdin>")
    try:
        with Path(file).open("rb") as stream:
            return parse(stream.read(MAX_TEXT_BYTES + 1), file)
    except OSError as error:
        raise CubeError(f"cannot read {file}: {error.strerror}") from None


def write(text: str) -> None:
    """The same bytes whatever the locale and the system's line ends."""
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
    sys.stdout.buffer.flush()


def write_kernel(kernel: Kernel) -> None:
    from cubeir.ir.highlight import as_ansi

    write(as_ansi(str(kernel)) if _wants_colour(sys.stdout) else str(kernel))


def show_progress(text: str) -> None:
    """One line on a terminal, which the next call replaces."""
    if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        print(f"\r\x1b[K{text[:78]}", end="", file=sys.stderr, flush=True)


def report(error: CubeError) -> None:
    # An error with no better place names its caller, which here is only the script that starts the command.
    if error.location and error.location.text is None and error.location.file in (sys.argv[0], "<frozen runpy>"):
        error = CubeError(error.message, hint=error.hint)
    label = "\x1b[1;31merror:\x1b[0m" if _wants_colour(sys.stderr) else "error:"
    print(label, error, file=sys.stderr)


def _wants_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
