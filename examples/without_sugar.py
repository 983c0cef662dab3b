"""A kernel built from IR nodes through `Scope`, as a compiler with a front end of its own may prefer."""

import numpy as np

import cubeir as ci
from cubeir import ir


def sum_of_positives() -> ci.Kernel:
    k = ci.KernelBuilder("sum_of_positives")
    x, out = k.buffer("x", ci.i32), k.buffer("out", ci.i32, ci.ReadWrite)
    top = k.scope
    zero, one = ir.Const(ci.u32, 0), ir.Const(ci.u32, 1)
    length = top.extract_field(x, "length").operand
    total = top.create_local_mut(ci.i32, "total").operand

    body = top.child()
    i, item, is_positive = ir.Var(ci.u32, "i"), ir.Var(ci.i32, "item"), ir.Var(ci.bool_)
    body.register(ir.Instruction("load", (x.operand, i), item))
    body.register(ir.Instruction("gt", (item, ir.Const(ci.i32, 0)), is_positive))

    then = body.child()
    before, after = then.create_value(ci.i32).operand, then.create_value(ci.i32).operand
    then.register(ir.Instruction("get", (total,), before))
    then.register(ir.Instruction("add", (before, item), after))
    then.register(ir.Instruction("set", (total, after)))
    body.register(ir.Branch.of(is_positive, then.close()))
    top.register(ir.RangeLoop.of(i, (zero, length, one), body.close()))

    result = top.create_value(ci.i32).operand
    top.register(ir.Instruction("get", (total,), result))
    top.register(ir.Instruction("store", (out.operand, zero, result)))
    return k.build()


if __name__ == "__main__":
    kernel = sum_of_positives()
    print(kernel)
    numbers, result = np.array([3, -5, 4, 0, -1], np.int32), np.zeros(1, np.int32)
    ci.open_device().compile(kernel).launch(1, numbers, result)
    assert result[0] == 7
