"""Ways through nested blocks."""

from __future__ import annotations

from cubeir.ir.nodes import Block, Instruction, Operand, Var

LOOPS = frozenset({"loop", "range"})
LOOP_JUMPS = frozenset({"break", "continue"})
JUMPS = LOOP_JUMPS | {"return"}


def flatten(block: Block) -> Block:
    """Every instruction in the order written, each before those nested in it."""
    found: list[Instruction] = []

    def visit(block: Block) -> None:
        for instruction in block:
            found.append(instruction)
            for nested in instruction.blocks:
                visit(nested)

    visit(block)
    return tuple(found)


def jumps_out(block: Block) -> set[str]:
    """Which of `break` and `continue` in this block act on a loop around it."""
    found = set()
    for instruction in block:
        if instruction.op in LOOP_JUMPS:
            found.add(instruction.op)
        elif instruction.op not in LOOPS:
            for nested in instruction.blocks:
                found |= jumps_out(nested)
    return found


def replace_vars(block: Block, replacements: dict[Var, Var]) -> Block:
    """The block with these values swapped, where they are defined and where they are used."""

    def replace(instruction: Instruction) -> Instruction:
        new = instruction.substituted(replacements)
        if new.blocks:
            new = new.with_blocks(tuple(replace_vars(nested, replacements) for nested in new.blocks))
        if new.result in replacements:
            new = type(new)(new.op, new.args, replacements[new.result], new.options, new.blocks, new.location)
        return new

    return tuple(map(replace, block))


def copy_block(block: Block, replacements: dict[Operand, Operand]) -> Block:
    """A copy that defines values of its own, to stand beside the original. `replacements` gains them."""
    copies = []
    for old in block:
        args = tuple([replacements.get(arg, arg) for arg in old.args])
        result = None
        if old.result:
            result = replacements[old.result] = Var(old.result.type, old.result.name)
        blocks = tuple([copy_block(nested, replacements) for nested in old.blocks])
        copies.append(type(old)(old.op, args, result, old.options, blocks, old.location))
    return tuple(copies)
