"""Turns a straight run of steps into one Python function, with registers as its locals."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from shaderkit.sim.cohort import Cohort
from shaderkit.sim.ir import Code, Effect, Scalar, Step, copy
from shaderkit.sim.values import Undefined

Linked = dict[Effect, Callable[..., Any]]


@dataclass(frozen=True)
class Compiled:
    function: Callable[[Linked, Cohort], None]
    actions: list[Callable[..., Any] | Effect]
    """Those that are left once copies and repeats are gone."""


@dataclass(frozen=True)
class _Statement:
    results: list[int]
    template: str
    operands: list[int | str]
    """A number stands for a local, text for a global."""


def compile_code(code: Code) -> Compiled:
    writer = _Writer()
    for step in code.steps:
        writer.add(step)
    for key in sorted(writer.assigned & code.live):
        writer.lines.append(_Statement([], f"cohort[{key}] = {{}}", [writer.holder[key]]))
    source = "\n    ".join(["def run(linked, cohort):", *writer.render(), "pass"])
    exec(compile(source, "<shader>", "exec"), writer.globals)
    return Compiled(writer.globals.pop("run"), writer.actions)


class _Writer:
    def __init__(self) -> None:
        self.lines: list[_Statement] = []
        self.globals: dict[str, Any] = {}
        self.actions: list[Callable[..., Any] | Effect] = []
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

    def _operand(self, x: Scalar) -> int | str:
        if not x.key:
            bits = None if isinstance(x.value, Undefined) else x.value.tobytes()
            return self._global((x.dtype, bits), x.value)
        if x.key not in self.holder:
            self.holder[x.key] = self._line(1, f"= cohort[{x.key}]", [])[0]
        return self.holder[x.key]

    def add(self, step: Step) -> None:
        operands = [self._operand(x) for x in step.operands]
        values = operands if step.action is copy else self._call(step, operands)
        for result, value in zip(step.results, values, strict=True):
            self.holder[result.key] = value
            self.assigned.add(result.key)

    def _call(self, step: Step, operands: list[int | str]) -> list[int]:
        action = self._global(step.action, step.action)
        call = (action, *operands)
        if step.pure and call in self._computed:
            return self._computed[call]
        arguments = "{}, " * len(operands)
        if isinstance(step.action, Effect):
            template = f"{', = ' if step.results else ''}linked[{action}](cohort, {arguments})"
        else:
            template = f"= {action}({arguments})"
        self.actions.append(step.action)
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
