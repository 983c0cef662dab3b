"""Oclgrind, an OpenCL device that watches every access to memory."""

import shutil
import sys

from tests.drivers.missing import missing
from tests.processes import run_command


def run_under_oclgrind(script, folder):
    """Runs a Python script with Oclgrind as its device. Gives the number of launches, and what Oclgrind found."""
    if not shutil.which("oclgrind"):
        missing("Oclgrind is not installed")
    log = folder / "oclgrind.log"
    command = ["oclgrind", "--data-races", "--uniform-writes", "--inst-counts", "--log", log, sys.executable, script]
    done = run_command(command, folder, CUBEIR_BACKEND="opencl", PYOPENCL_NO_CACHE="1")
    return done.stdout.count("Instructions executed for kernel"), log.read_text() if log.exists() else ""
