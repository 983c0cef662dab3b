"""tinygrad: build UOps, rewrite them and render OpenCL. The matmul is a plain one, which it tiles by itself."""

from tinygrad import dtypes
from tinygrad.codegen import do_to_program
from tinygrad.helpers import Context, Target
from tinygrad.renderer.cstyle import OpenCLRenderer
from tinygrad.uop.ops import AxisType, KernelInfo, Ops, UOp

SIZE = 1024


def source_of(store):
    # Its default order of statements compares whole expressions, which takes seconds on a chain of a thousand.
    with Context(TUPLE_ORDER=0):
        program = do_to_program(store.sink(arg=KernelInfo(name="kernel")), OpenCLRenderer(Target()))
    return next(part.arg for part in program.src if part.op is Ops.SOURCE)


def buffers(*shapes):
    return [UOp.placeholder(shape, dtypes.float, slot) for slot, shape in enumerate(shapes)]


def saxpy():
    (y, x, a), i = buffers((SIZE,), (SIZE,), (1,)), UOp.range(SIZE, 0)
    return source_of(y[i].store(a[0] * x[i] + y[i]).end(i))


def matmul():
    c, a, b = buffers(*[(SIZE, SIZE)] * 3)
    row, column, i = UOp.range(SIZE, 0), UOp.range(SIZE, 1), UOp.range(SIZE, 2, AxisType.REDUCE)
    return source_of(c[row, column].store((a[row, i] * b[i, column]).reduce(i, arg=Ops.ADD)).end(row, column))


def chain(size):
    (data,) = buffers((3,))
    v, x, y = data[0], data[1], data[2]
    for _ in range(size // 4):
        v = (v * y + x) * x - y
    return source_of(data[0].store(v))
