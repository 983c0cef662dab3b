"""Passes are tested as text: the body of a kernel before, and after."""

import cubeir as ci

PARAMS = """
    %x: buffer<u32>, %out: buffer<u32> read_write, %floats: buffer<f32> read_write, %ints: buffer<i32> read_write,
    %n: u32, %m: u32, %s: i32, %t: i32, %f: f32, %g: f32, %c: bool, %d: bool, %v: f32x2, %h: f16,
"""


def kernel(body, flags=""):
    """A kernel of 16 by 4 units with the parameters above. A semicolon ends a line."""
    lines = body.replace(";", "\n")
    return ci.parse(f"cube 1\nkernel case({PARAMS}) cube_dim(16, 4) {flags} {{\n{lines}\n}}")


def turns(a_pass, before, after, flags=""):
    result = a_pass(kernel(before, flags))
    ci.verify(result)
    assert result == kernel(after, flags), f"the pass gave\n{result}"


def keeps(a_pass, body, flags=""):
    given = kernel(body, flags)
    result = a_pass(given)
    assert result is given, f"the pass gave\n{result}"


def count(kernel, op):
    return sum(instruction.op == op for instruction in kernel.walk())
