"""What one warm launch costs its caller on OpenCL, in microseconds, beside other ways to launch from Python.

Each runs saxpy on 64 floats that are on the device already, with a new scalar every time where it takes one.
"busy" is with the queue held up, as it is behind any real kernel. "idle" adds waking the driver's threads each time.

    scripts/with-drivers --benchmarks python benchmarks/launch.py
"""

import ctypes
import time
import warnings

import loopy
import numpy as np
import pyopencl as cl
import pyopencl.array
from tinygrad import Device, Tensor, TinyJit

import cubeir as ci

SIZE = 64
LAUNCHES = 200
ROUNDS = 25
SOURCE = """kernel void saxpy(float a, global const float* x, uint x_len, global float* y, uint y_len) {
    const uint i = get_global_id(0);
    if (i < y_len) y[i] += a * x[i];
}"""
ONES = np.ones(SIZE, np.float32)


def with_cubeir(device):
    k = ci.KernelBuilder("saxpy", cube_dim=SIZE)
    a, x, y = k.scalar("a", ci.f32), k.buffer("x", ci.f32), k.buffer("y", ci.f32, ci.ReadWrite)
    with k.if_(k.absolute_pos < y.len()):
        y[k.absolute_pos] += a * x[k.absolute_pos]
    program, xs, ys = device.compile(k.build()), device.array(ONES), device.array(ONES)

    def launch(scalar):
        program.launch(1, scalar, xs, ys)

    return launch, device.queue, ys.numpy


def with_pyopencl(device):
    queue = device.queue
    kernel = cl.Kernel(cl.Program(device.context, SOURCE).build(), "saxpy")
    kernel.set_scalar_arg_dtypes([np.float32, None, np.uint32, None, np.uint32])
    xs, ys = (cl.array.to_device(queue, ONES) for _ in range(2))
    x, y = xs.data, ys.data

    def launch(scalar):
        kernel(queue, (SIZE,), (SIZE,), scalar, x, SIZE, y, SIZE)

    return launch, queue, ys.get


def with_loopy(device):
    queue = device.queue
    kernel = loopy.make_kernel("{[i]: 0 <= i < n}", "y[i] = y[i] + a * x[i]", lang_version=(2018, 2))
    kernel = loopy.split_iname(kernel, "i", SIZE, outer_tag="g.0", inner_tag="l.0")
    executor = loopy.add_and_infer_dtypes(kernel, {"a, x, y": np.float32}).executor(device.context)
    xs, ys = (cl.array.to_device(queue, ONES) for _ in range(2))

    def launch(scalar):
        executor(queue, a=scalar, x=xs, y=ys)
        ys.events.clear()  # a few launches on, pyopencl would wait for the oldest

    return launch, queue, ys.get


def with_tinygrad(_):
    xs, ys = (Tensor(ONES, device="CL").realize() for _ in range(2))

    @TinyJit
    def saxpy(x, y):
        y.assign(y + 2.0 * x).realize()

    def launch(_):
        saxpy(xs, ys)

    handle = ctypes.cast(Device["CL"].queue, ctypes.c_void_p).value
    return launch, cl.CommandQueue.from_int_ptr(handle), ys.numpy


def microseconds(launch, queue, busy):
    gate = cl.UserEvent(queue.context)
    if busy:
        cl.enqueue_barrier(queue, wait_for=[gate])
    start = time.perf_counter()
    for number in range(LAUNCHES):
        launch(number + 0.5)
    seconds = time.perf_counter() - start
    gate.set_status(cl.command_execution_status.COMPLETE)
    queue.finish()
    return seconds / LAUNCHES * 1e6


def main():
    warnings.simplefilter("ignore", cl.CompilerWarning)
    device = ci.open_device("opencl")
    ways = {"cubeir": with_cubeir, "pyopencl": with_pyopencl, "loopy": with_loopy, "tinygrad JIT": with_tinygrad}
    launchers = {}
    for name, prepare in ways.items():
        launch, queue, result = prepare(device)
        for _ in range(5):
            launch(2.0)
        np.testing.assert_array_equal(result(), 11 * ONES)
        launchers[name] = launch, queue
    samples = {(name, busy): [] for name in ways for busy in (True, False)}
    for _ in range(ROUNDS):
        for (name, busy), taken in samples.items():
            taken.append(microseconds(*launchers[name], busy))
    median = {key: np.median(taken) for key, taken in samples.items()}
    print(f"{device.identity}\nmedian of {ROUNDS} rounds of {LAUNCHES} launches")
    print(f"{'':14}{'busy':>8}{'idle':>8}{'busy / pyopencl':>18}")
    for name in ways:
        busy = median[name, True]
        print(f"{name:14}{busy:8.1f}{median[name, False]:8.1f}{busy / median['pyopencl', True]:18.2f}")


if __name__ == "__main__":
    main()
