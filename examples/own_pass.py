"""A pass of one's own: small whole powers become products, ahead of the usual passes."""

import numpy as np

import cubeir as ci


def multiply_out(k: ci.KernelBuilder, instruction: ci.ir.Instruction, args: tuple[ci.Value, ...]) -> ci.Value | None:
    if instruction.op != "pow" or args[1].constant not in (2, 3, 4):
        return None
    product = base = args[0]
    for _ in range(int(args[1].constant) - 1):
        product = product * base
    return product


def expand_powers(kernel: ci.Kernel) -> ci.Kernel:
    return ci.rewrite(kernel, multiply_out)


def cubic() -> ci.Kernel:
    k = ci.KernelBuilder("cubic", cube_dim=4)
    x = k.buffer("x", ci.f32, ci.ReadWrite)
    value = x[k.unit_pos].named("value")
    x[k.unit_pos] = ci.ops.pow(value, 3) + ci.ops.pow(value, 2)
    return k.build()


if __name__ == "__main__":
    kernel = ci.optimize(cubic(), [expand_powers, *ci.passes.DEFAULT])
    print(ci.emit(kernel, "opencl"))
    assert all(instruction.op != "pow" for instruction in kernel.walk())
    data = np.array([1, 2, 3, -4], np.float32)
    ci.open_device().compile(kernel).launch(1, data)
    assert data.tolist() == [2, 12, 36, -48]
