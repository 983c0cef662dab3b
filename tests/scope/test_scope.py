import cubeir as ci
from cubeir.ir import Branch, Const, Instruction
from tests.scope.helpers import refused


def test_nodes_build_the_kernel_that_the_operators_build():
    def start():
        k = ci.KernelBuilder("k")
        return k, k.scalar("c", ci.bool_), k.buffer("out", ci.i32, ci.ReadWrite)

    k, c, out = start()
    total = k.local(ci.i32)
    with k.if_(c):
        out[0] = total.load()
    sugared = k.build()

    k, c, out = start()
    total, then = k.scope.create_local_mut(ci.i32), k.scope.child()
    loaded = then.create_value(ci.i32)
    then.register(Instruction("get", (total.operand,), loaded.operand))
    then.register(Instruction("store", (out.operand, Const(ci.u32, 0), loaded.operand)))
    k.scope.register(Branch.of(c.operand, then.close()))
    assert k.build() == sugared


def test_fields_come_out_of_slices_and_structs(r):
    scope, part = r.k.scope, r.x[r.x[3] : 8]
    pair = r.k.struct(ci.struct("Pair", a=ci.i32, b=ci.i32), a=1, b=r.x[9])
    r.record(scope.extract_field(part, "offset"), scope.extract_field(part, "length"), scope.extract_field(pair, "b"))
    assert scope.extract_field(part, "list") is r.x.list
    assert r.results() == [3, 5, 9]


def test_a_wrong_instruction_is_refused_where_it_is_registered(k):
    with refused("takes floats"):
        k.scope.register(Instruction("sqrt", (k.unit_pos.operand,), k.scope.create_value(ci.u32).operand))
    with refused(".operand"):
        k.scope.register(Instruction("neg", (k.unit_pos,), k.scope.create_value(ci.u32).operand))


def test_a_value_that_nothing_defines_is_found_at_build(k):
    _ = k.scope.create_value(ci.u32, "ghost") + 1
    with refused("ghost before it is defined"):
        k.build()


def test_a_scope_that_has_ended_takes_nothing(k):
    with k.loop():
        scope = k.scope
    with refused("has ended"):
        scope.register(Instruction("sync_cube"))
