"""Kernels with much for a generator to order and to name. Run as a script, it prints all of their source."""

import json

import cubeir as ci


def statements(k, x, out):
    """Each has unnamed values that are used twice, and so need a name in the source."""

    def square(n):
        item = x[k.absolute_pos + n]
        out[n] = item * item

    def loop(n):
        total = k.local(ci.f32)
        with k.range(x.len()) as i:
            total += x[i] * n
        out[n] = total.load()

    def branch(n):
        item = x[n]
        with k.if_(item > 0):
            out[n] = ci.ops.sqrt(item)

    return square, loop, branch


def long_kernel(extra=None):
    """Thirty statements, and maybe one more of that kind as the fourth."""
    k = ci.KernelBuilder("long", cube_dim=64)
    kinds = statements(k, k.buffer("x", ci.f32), k.buffer("out", ci.f32, ci.ReadWrite))
    for n in range(30):
        if n == 3 and extra is not None:
            kinds[extra](777)
        kinds[n % 3](n + 2)
    return k.build()


def many_features():
    k = ci.KernelBuilder("many features", cube_dim=(32, 2))
    counts, i = k.buffer("counts", ci.u32, ci.ReadWrite), k.absolute_pos
    for t in (ci.i8, ci.u16, ci.i32, ci.f16, ci.bf16, ci.f32):
        data, tile = k.buffer(f"{t} data", ci.vec(t, 8), ci.ReadWrite), k.shared(t, 64, "int")
        tile[k.unit_pos] = ci.ops.vector_sum(data[i] // data[i + 1] % k.scalar(f"by {t}", t))
        k.sync_cube()
        wide = (tile[63 - k.unit_pos] + k.const_array(t, [3, 1, 4])[i]).cast(ci.f32).named("float")
        k.free(tile)
        for op in ("erf", "tanh", "log1p", "round", "plane_sum"):
            wide = getattr(ci.ops, op)(wide)
        with k.switch(wide.cast(ci.i32)) as s, s.case(9, 1, 5):
            counts.ref(k.tensor(f"map {t}", ci.u32, 2)[i, 1]).atomic_add(ci.ops.mul_hi(i, i))
    return k.build()


if __name__ == "__main__":
    for kernel in (long_kernel(), many_features()):
        print(kernel.digest, ci.optimize(kernel))
        for backend in ("cuda", "opencl", "wgsl"):
            for options in ({}, {"mode": "validate", "optimize": False}):
                print(ci.emit(kernel, backend, **options), json.dumps(ci.interface(kernel, backend, **options)))
