"""A SPIR-V module as lists of instructions, section by section."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any


class Id(int):
    """An operand that names a result. Its type tells it from a literal."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"%{int(self)}"


@dataclass(frozen=True)
class Location:
    file: str
    line: int


@dataclass(eq=False, slots=True)
class Instruction:
    """`op` is the opcode's name without "Op".

    An operand is an `Id`, an `int` (one literal word), or a `str` (text, or an enumerant's name
    such as "Workgroup" or "Binding"). Masks are ints, and so is `ExtInst`'s instruction number.
    """

    op: str
    args: list[Any] = field(default_factory=list)
    type: Id = Id(0)  # noqa: RUF009
    """The result's type; 0 when there is none."""
    id: Id = Id(0)  # noqa: RUF009
    """The result; 0 when there is none."""
    location: Location | None = None
    """What `OpLine` said. Line instructions themselves appear in no list."""

    def used_ids(self) -> list[Id]:
        operands = [arg for arg in self.args if isinstance(arg, Id)]
        return [self.type, *operands] if self.type else operands


@dataclass(eq=False)
class Block:
    label: Id
    instructions: list[Instruction] = field(default_factory=list)
    """Ends with the terminator, after any merge instruction."""

    @property
    def merge(self) -> Instruction | None:
        return next((inst for inst in self.instructions[-2:] if inst.op.endswith("Merge")), None)


@dataclass(eq=False)
class Function:
    header: Instruction
    parameters: list[Instruction] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)

    @property
    def id(self) -> Id:
        return self.header.id

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks:
            yield from block.instructions


@dataclass(eq=False)
class Module:
    version: tuple[int, int] = (1, 3)
    generator: int = 0
    bound: int = 1
    capabilities: list[Instruction] = field(default_factory=list)
    extensions: list[Instruction] = field(default_factory=list)
    imports: list[Instruction] = field(default_factory=list)
    memory_model: list[Instruction] = field(default_factory=list)
    entry_points: list[Instruction] = field(default_factory=list)
    execution_modes: list[Instruction] = field(default_factory=list)
    sources: list[Instruction] = field(default_factory=list)
    """`String`, `Source` and their kin."""
    names: list[Instruction] = field(default_factory=list)
    processes: list[Instruction] = field(default_factory=list)
    decorations: list[Instruction] = field(default_factory=list)
    globals: list[Instruction] = field(default_factory=list)
    """Types, constants and module-scope variables."""
    functions: list[Function] = field(default_factory=list)

    def new_id(self) -> Id:
        self.bound += 1
        return Id(self.bound - 1)

    def instructions(self) -> Iterator[Instruction]:
        """Every instruction but labels and function ends, in order."""
        for section in SECTIONS:
            yield from getattr(self, section)
        for function in self.functions:
            yield function.header
            yield from function.parameters
            yield from function.instructions()

    def definitions(self) -> dict[Id, Instruction]:
        return {inst.id: inst for inst in self.instructions() if inst.id}


SECTIONS = {
    "capabilities": ("Capability",),
    "extensions": ("Extension",),
    "imports": ("ExtInstImport",),
    "memory_model": ("MemoryModel",),
    "entry_points": ("EntryPoint",),
    "execution_modes": ("ExecutionMode", "ExecutionModeId"),
    "sources": ("String", "Source", "SourceContinued", "SourceExtension"),
    "names": ("Name", "MemberName"),
    "processes": ("ModuleProcessed",),
    "decorations": (
        "Decorate",
        "MemberDecorate",
        "DecorateId",
        "DecorateString",
        "MemberDecorateString",
        "DecorationGroup",
        "GroupDecorate",
        "GroupMemberDecorate",
    ),
    "globals": (),
}
"""The fields of `Module` in file order, with the opcodes that each holds. Globals take the rest."""
