"""Turns a basic block into one Python function, with registers as its locals."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any

from shaderkit.model.behaviour import Freedom
from shaderkit.sim.exec.alu.rough import Use, function_for, use_of
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.values import LaneData, unwritten
from shaderkit.sim.ir.nodes import COPY, BasicBlock, Operand, Step

Handler = Callable[..., Any]
"""Takes the active lanes and a step's operands, and gives a sequence of its results."""


BlockFunction = Callable[[Mapping[Step, Handler], ActiveLanes], None]


class CompiledBlock(dict[frozenset[Freedom], BlockFunction]):
    """The block's function for each set of freedoms. They share their code, not their globals."""

    def __init__(self, block: BasicBlock) -> None:
        writer = _Writer()
        for step in block.steps:
            writer.add(step)
        for key in sorted(writer.assigned & block.live):
            writer.lines.append(_Statement([], f"active[{key}] = {{}}", [writer.holder[key]]))
        self.block = block
        self.steps = writer.steps
        """Those that are left once copies and repeats are gone."""
        self.memo: dict[str, Any] = {}
        """What observers have derived from it."""
        self._globals, self._arithmetic, self._code = writer.globals, writer.arithmetic, _NOTHING
        if writer.lines:
            self._code = _compiled("\n    ".join([_HEADER, *writer.render()]))

    def __missing__(self, freedoms: frozenset[Freedom]) -> BlockFunction:
        functions = {name: function_for(use, freedoms) for name, use in self._arithmetic.items()}
        function = self[freedoms] = FunctionType(self._code, self._globals | functions)
        return function


def _compiled(source: str) -> CodeType:
    module = compile(source, "<shader>", "exec")
    return next(each for each in module.co_consts if isinstance(each, CodeType))


_HEADER = "def run(handlers, active):"
_NOTHING = _compiled(f"{_HEADER} pass")


def constant_value(x: Operand) -> LaneData:
    return unwritten(x.dtype) if x.value is None else x.value


@dataclass(frozen=True)
class _Statement:
    results: list[int]
    template: str
    operands: list[int | str]
    """A number stands for a local, text for a global."""


class _Writer:
    def __init__(self) -> None:
        self.lines: list[_Statement] = []
        self.globals: dict[str, Any] = {}
        self.arithmetic: dict[str, Use] = {}
        self.steps: list[Step] = []
        self.holder: dict[int, int | str] = {}
        """Where each register's present value is."""
        self.assigned: set[int] = set()
        self._names: dict[Hashable, str] = {}
        self._computed: dict[Hashable, list[int]] = {}
        self._locals = 0

    def _global(self, identity: Hashable, value: Any) -> str:
        name = self._names.setdefault(identity, f"g{len(self._names)}")
        self.globals[name] = value
        return name

    def _line(self, count: int, template: str, operands: list[int | str]) -> list[int]:
        results = list(range(self._locals, self._locals + count))
        self._locals += count
        self.lines.append(_Statement(results, template, operands))
        return results

    def _operand(self, x: Operand) -> int | str:
        if not x.key:
            bits = None if x.value is None else x.value.tobytes()
            return self._global((x.dtype, bits), constant_value(x))
        if x.key not in self.holder:
            self.holder[x.key] = self._line(1, f"= active[{x.key}]", [])[0]
        return self.holder[x.key]

    def add(self, step: Step) -> None:
        operands = [self._operand(x) for x in step.operands]
        values = operands if step.op == COPY else self._call(step, operands)
        for result, value in zip(step.results, values, strict=True):
            self.holder[result.key] = value
            self.assigned.add(result.key)

    def _call(self, step: Step, operands: list[int | str]) -> list[int]:
        arguments = "{}, " * len(operands)
        if isinstance(step.op, str):
            name = self._global(use := use_of(step), None)
            self.arithmetic[name] = use
            template = f"= {name}({arguments})"
        else:
            name = self._global(step, step)
            template = f"{', = ' if step.results else ''}handlers[{name}](active, {arguments})"
        if (call := (name, *operands)) in self._computed:
            return self._computed[call]
        self.steps.append(step)
        self._computed[call] = self._line(len(step.results), template, operands)
        return self._computed[call]

    def render(self) -> list[str]:
        """Locals are used again once dead, so that their arrays are freed while still in cache."""
        last_use = {x: number for number, line in enumerate(self.lines) for x in line.operands}
        names: dict[int | str, str] = {}
        free: list[str] = []
        text = []
        for number, line in enumerate(self.lines):
            operands = [names.get(x, x) for x in line.operands]
            free += [
                names[x]
                for x in dict.fromkeys(line.operands)
                if x in names and last_use[x] == number
            ]
            for result in line.results:
                names[result] = free.pop() if free else f"v{result}"
            text.append(", ".join(names[x] for x in line.results) + line.template.format(*operands))
        return text
