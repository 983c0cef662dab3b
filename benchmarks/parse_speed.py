"""Instructions that `ci.parse` reads and verifies in a second of CPU time, by the size and kind of text."""

import time

import cubeir as ci

SIZES = (1_000, 10_000, 100_000)


def arithmetic(k, data, size):
    v, x, y = data[0], data[1], data[2]
    for _ in range(size // 4):
        v = (v * y + x) * x - y
    data[0] = v


def branches(k, data, size):
    """Named values, loads, stores and blocks, with a new constant in every third instruction."""
    i = k.absolute_pos
    for step in range(size // 6):
        item = data[i + step].named("item")
        with k.if_(item > 0):
            data[i] = item * (step + 0.1)


def text_of(body, size):
    k = ci.KernelBuilder(body.__name__)
    body(k, k.buffer("data", ci.f32, ci.ReadWrite), size)
    return str(k.build())


def rate(text):
    best = 0
    for _ in range(5):
        start = time.process_time()
        kernel = ci.parse(text)
        best = max(best, sum(1 for _ in kernel.walk()) / (time.process_time() - start))
        del kernel
    return best


if __name__ == "__main__":
    print(f"{'instructions':14}" + "".join(f"{size:>12,}" for size in SIZES))
    for body in (arithmetic, branches):
        print(f"{body.__name__:14}" + "".join(f"{rate(text_of(body, size)):>10,.0f}/s" for size in SIZES))
