import os
import subprocess


def run_command(command, folder, **variables):
    """Runs a command in `folder` with some more environment variables. Fails with its output unless it succeeds."""
    __tracebackhide__ = True
    done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, f"{command} failed:\n{done.stdout}{done.stderr}"
    return done
