"""Try random kernels on the passes, a device or a compiler, and keep each failure as a small .cube file."""

import argparse
import sys
import time
from pathlib import Path

from tests.drivers.devices import NAMES
from tests.fuzz.campaign import JUDGES, subject
from tests.fuzz.generator import generate
from tests.fuzz.shrinker import shrink


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("--kernels", type=int, default=1000, help="how many to try (1000)")
    parser.add_argument("--start", type=int, default=0, metavar="SEED", help="the first kernel's seed (0)")
    parser.add_argument("--backend", default="passes", choices=["passes", *NAMES, *JUDGES], help="(passes)")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="start no kernel after this long")
    parser.add_argument("--out", type=Path, default=Path("build/fuzz"), help="where failures go (build/fuzz)")
    parser.add_argument("--no-shrink", action="store_true", help="keep failing kernels whole")
    options = parser.parse_args()
    profile, attempt = subject(options.backend)
    end, tried, failed = time.monotonic() + options.seconds, 0, 0
    while tried < options.kernels and time.monotonic() < end:
        seed = options.start + tried
        # A driver that crashes leaves its seed as the last line.
        print(f"seed {seed}", end="\r", file=sys.stderr, flush=True)
        tried += 1
        if failure := attempt(generate(seed, profile)):
            failed += 1
            failure = failure if options.no_shrink else shrink(failure)
            options.out.mkdir(parents=True, exist_ok=True)
            path = options.out / f"{options.backend}-{seed}.cube"
            path.write_text(str(failure.case), encoding="utf-8")
            print(f"{path}: {failure}", flush=True)
    print(f"{options.backend}: {tried} kernels from seed {options.start}, {failed} failed")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
