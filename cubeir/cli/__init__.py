"""The `cubeir` command. A user's mistake is one message on standard error, and a status that is not zero."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence

from cubeir.cli.options import parse_options
from cubeir.cli.streams import report
from cubeir.errors import CubeError

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    options = parse_options(argv)
    try:
        return int(options.command(options) or 0)
    except CubeError as error:
        report(error)
    except MemoryError as error:
        report(CubeError(f"out of memory: {error}".removesuffix(": ")))
    except BrokenPipeError:
        # The reader has gone, as after `| head`. Python must not try to flush again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        report(CubeError(f"{error.filename}: {error.strerror}" if error.filename else str(error)))
    except KeyboardInterrupt:
        return 130
    return 1
