"""xdsl: build, verify, canonicalize, cse and print."""

from xdsl.builder import ImplicitBuilder
from xdsl.context import Context
from xdsl.dialects import arith, builtin, func, gpu, memref, scf
from xdsl.ir import Block, Region
from xdsl.transforms.canonicalize import CanonicalizePass
from xdsl.transforms.common_subexpression_elimination import CommonSubexpressionElimination

TILE = 16
F32, INDEX = builtin.f32, builtin.IndexType()
BUFFER = builtin.MemRefType(F32, [builtin.DYNAMIC_INDEX])


def source_of(body, *types):
    function = func.FuncOp(body.__name__, (types, ()))
    with ImplicitBuilder(function.body) as arguments:
        body(*arguments)
        func.ReturnOp()
    module, context = builtin.ModuleOp([function]), Context()
    module.verify()
    CanonicalizePass().apply(context, module)
    CommonSubexpressionElimination().apply(context, module)
    return str(module)


def index(number):
    return arith.ConstantOp(builtin.IntegerAttr(number, INDEX))


def position(op, axis):
    return op(gpu.DimensionAttr(gpu.DimensionEnum(axis)))


def saxpy():
    def body(a, x, y):
        i, then = position(gpu.GlobalIdOp, "x"), Region(Block())
        with ImplicitBuilder(then):
            total = arith.AddfOp(arith.MulfOp(a, memref.LoadOp.get(x, [i])), memref.LoadOp.get(y, [i]))
            memref.StoreOp.get(total, y, [i])
            scf.YieldOp()
        scf.IfOp(arith.CmpiOp(i, memref.DimOp.from_source_and_index(y, index(0)), "ult"), [], then)

    return source_of(body, F32, BUFFER, BUFFER)


def matmul():
    def at(row, width, column):
        return [arith.AddiOp(arith.MuliOp(row, width), column)]

    def body(n, a, b, c):
        left, right = (memref.AllocaOp.get(F32, shape=[TILE * TILE]) for _ in range(2))
        x, y = position(gpu.ThreadIdOp, "x"), position(gpu.ThreadIdOp, "y")
        column, row = position(gpu.GlobalIdOp, "x"), position(gpu.GlobalIdOp, "y")
        zero, one, tile = index(0), index(1), index(TILE)
        outer, inner = Block(arg_types=[INDEX, F32]), Block(arg_types=[INDEX, F32])
        with ImplicitBuilder(inner) as (i, total):
            product = arith.MulfOp(memref.LoadOp.get(left, at(y, tile, i)), memref.LoadOp.get(right, at(i, tile, x)))
            scf.YieldOp(arith.AddfOp(total, product))
        with ImplicitBuilder(outer) as (start, total):
            memref.StoreOp.get(memref.LoadOp.get(a, at(row, n, arith.AddiOp(start, x))), left, at(y, tile, x))
            memref.StoreOp.get(memref.LoadOp.get(b, at(arith.AddiOp(start, y), n, column)), right, at(y, tile, x))
            gpu.BarrierOp()
            summed = scf.ForOp(zero, tile, one, [total], inner)
            gpu.BarrierOp()
            scf.YieldOp(summed)
        first = arith.ConstantOp(builtin.FloatAttr(0.0, F32))
        memref.StoreOp.get(scf.ForOp(zero, n, tile, [first], outer), c, at(row, n, column))

    return source_of(body, INDEX, BUFFER, BUFFER, BUFFER)


def chain(size):
    def body(data):
        v, x, y = (memref.LoadOp.get(data, [index(i)]) for i in range(3))
        for _ in range(size // 4):
            v = arith.SubfOp(arith.MulfOp(arith.AddfOp(arith.MulfOp(v, y), x), x), y)
        memref.StoreOp.get(v, data, [index(0)])

    return source_of(body, BUFFER)
