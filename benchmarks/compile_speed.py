"""The time from nothing to source text, beside xdsl, tinygrad and Warp. It prints Markdown tables.

Times are CPU time. Each is a mean, in a process that has compiled once before, but start-up is the best of five.
"""

import importlib
import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

TARGETS = ("cuda", "opencl", "wgsl")
PEERS = ("xdsl", "tinygrad", "warp")
# A measurement is repeated for this long.
SECONDS = 0.6
# tinygrad would take most of the run by itself at the largest size.
LEFT_OUT = {("tinygrad", 100_000)}


def mean_time(function, *args):
    # The best run would be one that the garbage collector missed, which only a small kernel can hope for.
    runs, start = 0, time.process_time()
    while (spent := time.process_time() - start) < SECONDS:
        function(*args)
        runs += 1
    return spent / runs


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def work(compiler, jobs):
    """In a child process: the seconds that each job takes, and by how many bytes it raises the peak."""
    module = importlib.import_module(f"compiling.with_{compiler}")
    results = []
    for name, *args in jobs:
        function = getattr(module, name)
        function(*[8 if isinstance(arg, int) else arg for arg in args])
        before = peak_bytes()
        results.append((mean_time(function, *args), peak_bytes() - before))
    print(json.dumps(results))


def python(*arguments):
    # An installed package has its bytecode, so a fresh process may keep it too.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, cwd=Path(__file__).parent, env=environment, stdout=subprocess.PIPE, check=True
    ).stdout


def measure(compiler, *jobs):
    return json.loads(python(Path(__file__).name, compiler, json.dumps(jobs)).splitlines()[-1])


def fresh_process(code):
    """Seconds from the first import to the end of the code."""
    timed = f"import time; start = time.process_time(); {code}; print(time.process_time() - start)"
    return min(float(python("-c", timed).splitlines()[-1]) for _ in range(5))


def table(heading, rows):
    for row in heading, ["---"] * len(heading), *rows:
        print("| " + " | ".join(row) + " |")
    print(flush=True)


def beside_peers():
    """Print the main table, and give cubeir's measurements of the chain by size."""
    rows, chains = [], {}
    jobs = [("saxpy, ms", ["saxpy"], 1e3), ("tiled matmul, ms", ["matmul"], 1e3)]
    jobs += [(f"chain of {size:,}, µs an operation", ["chain", size], 1e6 / size) for size in (1000, 10_000, 100_000)]
    for title, job, scale in jobs:
        ours = chains[job[-1]] = measure("cubeir", *[[*job, target] for target in TARGETS])
        theirs = {peer: measure(peer, job)[0][0] for peer in PEERS if (peer, job[-1]) not in LEFT_OUT}
        slowest = max(seconds for seconds, _ in ours)
        cells = [f"{seconds * scale:.3g}" for seconds, _ in ours]
        cells += [f"{theirs[peer] * scale:.3g}" if peer in theirs else "not run" for peer in PEERS]
        rows.append([title, *cells, f"{theirs['xdsl'] / slowest:.1f}×"])
    table(["work", *[f"cubeir, {target}" for target in TARGETS], *PEERS, "xdsl / slowest target"], rows)
    return chains


def start_up():
    codes = {
        f"cubeir: import, and emit saxpy as {target}": f"from compiling.with_cubeir import saxpy; saxpy({target!r})"
        for target in TARGETS
    }
    codes["xdsl: import the dialects of saxpy"] = "from xdsl.dialects import arith, builtin, func, memref, scf"
    table(["fresh process", "ms"], [[title, f"{fresh_process(code) * 1e3:.0f}"] for title, code in codes.items()])


def growth(chains):
    rows = [["operations, 10,000 to 100,000", f"{chains[100_000][1][0] / chains[10_000][1][0]:.1f}×"]]
    for name in "branches", "loops", "locals_":
        (few, _), (many, _) = measure("cubeir", [name, 300, "opencl"], [name, 3000, "opencl"])
        rows.append([f"{name.rstrip('_')}, 300 to 3,000", f"{many / few:.1f}×"])
    table(["ten times as many, as OpenCL", "time"], rows)
    peak = sum(grown for _, grown in chains[100_000])
    print(f"Peak memory on the chain of 100,000: {peak / 1e5:.0f} bytes an operation.")


if __name__ == "__main__":
    if sys.argv[1:]:
        work(sys.argv[1], json.loads(sys.argv[2]))
    else:
        measured = beside_peers()
        start_up()
        growth(measured)
