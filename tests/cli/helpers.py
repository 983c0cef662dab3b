import contextlib
import io
from typing import NamedTuple
from unittest import mock

from cubeir.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def cubeir(*arguments, stdin=""):
    """Runs the command in this process."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    piped = mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
    with piped, contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
    out.flush()
    return Outcome(status, out.buffer.getvalue().decode(), err.getvalue())


def mistake(*arguments, stdin=""):
    """The one message that a command fails with."""
    done = cubeir(*arguments, stdin=stdin)
    assert done.status
    assert done.out == ""
    assert done.err.startswith("error: ")
    assert "\nerror: " not in done.err
    return done.err
