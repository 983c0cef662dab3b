import inspect

import pytest

import cubeir as ci


def launch(k, *args, cubes=1, mode="validate"):
    kernel = k if isinstance(k, ci.Kernel) else k.build()
    ci.open_device("interpreter").compile(kernel, mode=mode).launch(cubes, *args)


def fault_of(k, *args, **options):
    with pytest.raises(ci.KernelFault) as caught:
        launch(k, *args, **options)
    return str(caught.value)


def line_above():
    """How a fault names the line before the caller's."""
    caller = inspect.stack(0)[1]
    return f"{caller.filename}:{caller.lineno - 1} "


def over(t=ci.u32, cube_dim=1):
    k = ci.KernelBuilder("case", cube_dim=cube_dim)
    return k, k.buffer("x", t, ci.ReadWrite)
