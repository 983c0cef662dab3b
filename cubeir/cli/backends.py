"""`devices` and `conformance`: what works on this machine."""

from __future__ import annotations

import textwrap
from argparse import Namespace
from collections import Counter

import attrs

from cubeir.backend import Device
from cubeir.cli.streams import show_progress, write
from cubeir.errors import CubeError
from cubeir.lookup import get_backend, list_backends, open_device
from cubeir.types import SCALARS

# A plug-in that ignores the index would otherwise be listed for ever.
_MOST_DEVICES = 64


def devices(options: Namespace) -> None:
    if options.backend is not None:
        get_backend(options.backend)
    for name in list_backends() if options.backend is None else [options.backend.strip().lower()]:
        for index in range(_MOST_DEVICES):
            try:
                description = _describe(open_device(f"{name}:{index}"))
            except Exception as error:  # a broken plug-in must not hide the others
                if index == 0:
                    reason = str(error) if isinstance(error, CubeError) else f"{type(error).__name__}: {error}"
                    write(f"{name}: not available\n{textwrap.indent(reason, '  ')}\n")
                break
            write(f"{name}:{index}  {description}\n")


def _describe(device: Device) -> str:
    rows = {
        "types": " ".join(name for name in SCALARS if name in device.features),
        "features": " ".join(sorted(set(device.features) - set(SCALARS))) or "none",
        "limits": " ".join(f"{name}={value}" for name, value in attrs.asdict(device.limits).items()),
    }
    return "\n".join([f"{device.name} ({device.kind})", *[f"  {label:10}{text}" for label, text in rows.items()]])


def conformance(options: Namespace) -> int:
    from cubeir.testing.conformance import run

    device = open_device(options.backend)
    counts = Counter(passed=0, failed=0, skipped=0)
    for result in run(device, only=options.only, quick=options.quick):
        counts[result.status] += 1
        show_progress("")
        if result.status != "passed" or options.verbose:
            write(f"{result.status:8}{result.name}\n" + textwrap.indent(f"{result.detail}\n".lstrip(), " " * 8))
        show_progress(f"{counts.total()} done, the last {result.name}")
    show_progress("")
    write(f"{device.backend} on {device.name}: {', '.join(f'{n} {status}' for status, n in counts.items())}\n")
    return int(counts["failed"] > 0 or counts["passed"] == 0)
