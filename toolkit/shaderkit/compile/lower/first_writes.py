"""Proves that an entry point fills a workgroup variable before it reads it.

It looks for a barrier that lies before every read. Then it follows each invocation to that barrier,
knowing only its position and the constants, and collects the elements that it is sure to write.
"""

from itertools import product
from typing import Any

from shaderkit.compile.lower.uniformity import Level, UniformityAnalysis, flattened
from shaderkit.compile.tools import cache
from shaderkit.compile.tools.run import CompilerCrashError
from shaderkit.errors import UnsupportedError
from shaderkit.spirv import binary, graph, reflect
from shaderkit.spirv.constants import FOLDABLE, count, fold, known
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.module import Id, Instruction

_STEPS = 60_000
"""Blocks to follow for one variable. Past that, zeroing it is cheaper than thinking about it."""
_STORES = ("Store", "AtomicStore")
_COMPUTED = (*FOLDABLE, "Bitcast", "CompositeExtract", "Load", "Phi")

_ElementSet = set[tuple[int, ...]]


class _NoProofError(Exception):
    pass


def written_before_read(editor: Editor, entry: Id, variables: set[Id]) -> set[Id]:
    if not any(inst.op == "ControlBarrier" for inst in graph.body(editor.module)):
        return set()
    # Every target asks the same of the same module.
    question = [cache.own_digest(), entry, sorted(variables), sorted(editor.specialization.items())]
    key = cache.digest(question, {"module": binary.write(editor.module)})
    if answer := cache.load(key):
        return set(map(Id, answer[0]))
    try:
        proven = _proven(editor, entry, variables)
    except (CompilerCrashError, UnsupportedError):
        return set()  # with no help from spirv-opt, everything is zeroed
    cache.store(key, ["spirv-opt"], sorted(proven), {})
    return proven


def _proven(editor: Editor, entry: Id, variables: set[Id]) -> set[Id]:
    flat = Editor(flattened(editor.module), editor.specialization)
    analysis = UniformityAnalysis(flat, graph.reachable(flat.module, entry)[0])
    size = reflect.workgroup_size(flat, entry)
    proven = set()
    for variable in variables:
        if barrier := _last_barrier_before_reads(flat, analysis, variable):
            try:
                written = _Walk(flat, analysis, variable, *barrier).by_all(size)
            except _NoProofError:
                continue
            if _covers(flat, flat.pointee(variable), (), written):
                proven.add(variable)
    return proven


def _reached(edges: dict[Id, list[Id]], start: Id, stop: Id | None = None) -> set[Id]:
    found, pending = {start}, [start]
    while pending:
        if (label := pending.pop()) != stop:
            pending += set(edges[label]) - found
            found.update(edges[label])
    return found


def _reversed(edges: dict[Id, list[Id]]) -> dict[Id, list[Id]]:
    arriving: dict[Id, list[Id]] = {label: [] for label in edges}
    for label, following in edges.items():
        for successor in following:
            arriving[successor].append(label)
    return arriving


def _last_barrier_before_reads(
    editor: Editor, analysis: UniformityAnalysis, variable: Id
) -> tuple[Id, Instruction] | None:
    def reads(inst: Instruction) -> bool:
        roots = (graph.trace(editor, used).root for used in inst.used_ids())
        return inst.op not in (*graph.CHAINS, *_STORES) and variable in roots

    blocks = analysis.blocks
    reading = {label for label, block in blocks.items() if any(map(reads, block.instructions))}
    for label, barrier in reversed(analysis.barriers()):
        before = blocks[label].instructions[: blocks[label].instructions.index(barrier)]
        semantics = [known(editor, operand) or 0 for operand in barrier.args]
        orders = semantics[0] == reflect.WORKGROUP_SCOPE and semantics[2] & reflect.WORKGROUP_MEMORY
        earlier = _reached(analysis.following, next(iter(blocks)), label) - {label}
        if orders and not reading & earlier and not any(map(reads, before)):
            return label, barrier
    return None


def _covers(editor: Editor, type: Id, path: tuple[int, ...], written: _ElementSet) -> bool:
    if path in written:
        return True
    if editor[type].op not in ("TypeArray", "TypeStruct", "TypeMatrix", "TypeVector"):
        return False
    parts = range(count(editor, type))
    return all(_covers(editor, editor.part(type, i), (*path, i), written) for i in parts)


class _Walk:
    def __init__(
        self,
        editor: Editor,
        analysis: UniformityAnalysis,
        variable: Id,
        goal: Id,
        barrier: Instruction,
    ) -> None:
        self._editor = editor
        self._analysis = analysis
        self._goal = goal
        self._steps_left = _STEPS
        self._blocks = analysis.blocks
        self._leads_there = _reached(_reversed(analysis.following), goal)
        self._stores: dict[Id, list[tuple[Id, ...]]] = {}
        for label, block in self._blocks.items():
            end = block.instructions.index(barrier) if label == goal else None
            stores = (inst for inst in block.instructions[:end] if inst.op in _STORES)
            accesses = (graph.trace(editor, inst.args[0]) for inst in stores)
            self._stores[label] = [a.indices for a in accesses if a.root == variable]
        wanted = self._relevant()
        self._code = {
            label: [inst for inst in block.instructions if inst.id in wanted]
            for label, block in self._blocks.items()
        }
        self._constants = {x: v for x in wanted if (v := known(editor, x)) is not None}
        self._values: dict[Id, Any] = {}
        self._position: dict[str, Any] = {}
        self._folded: dict[tuple[Any, ...], Any] = {}
        """Invocations repeat much of each other's arithmetic."""

    def _relevant(self) -> set[Id]:
        """The values that the indices and the branches on the way are computed from."""
        pending = [i for stores in self._stores.values() for indices in stores for i in indices]
        for label in self._leads_there.intersection(self._analysis.regions):
            pending.append(self._blocks[label].instructions[-1].args[0])
        found = set()
        while pending:
            inst = self._editor.definitions.get(pending.pop())
            scalar = inst and self._editor.scalar(inst.type)
            if inst and scalar and scalar.kind != "float" and inst.id not in found:
                found.add(inst.id)
                pending += inst.used_ids() if inst.op in _COMPUTED else ()
        return found

    def by_all(self, size: tuple[int, int, int]) -> _ElementSet:
        written: _ElementSet = set()
        for index, (z, y, x) in enumerate(product(*map(range, reversed(size)))):
            self._position = {"LocalInvocationIndex": index, "LocalInvocationId": (x, y, z)}
            self._values = dict(self._constants)
            written |= self._follow(next(iter(self._blocks)), None, None)
        return written

    def _follow(self, label: Id | None, came_from: Id | None, end: Id | None) -> _ElementSet:
        written: _ElementSet = set()
        while label is not None and label != end and label in self._leads_there:
            self._steps_left -= 1 + len(self._code[label]) // 4
            if self._steps_left < 0:
                raise _NoProofError
            self._compute(label, came_from)
            paths = (tuple(map(self._values.get, indices)) for indices in self._stores[label])
            written.update(path for path in paths if None not in path)  # type: ignore[misc]
            if label == self._goal:
                break
            label, came_from = self._next(label, written)
        return written

    def _next(self, label: Id, written: _ElementSet) -> tuple[Id | None, Id | None]:
        last = self._blocks[label].instructions[-1]
        following = self._analysis.following[label]
        if len(following) == 1:
            return following[0], label
        if last.op == "BranchConditional" and (taken := self._values.get(last.args[0])) is not None:
            return last.args[1 if taken else 2], label
        region = self._analysis.regions[label]
        if self._goal in region:
            # All go the same way, and only one way can matter.
            ways = self._leads_there.intersection(following)
            if len(ways) > 1 or self._analysis.condition(label) == Level.VARYING:
                raise _NoProofError
            return ways.pop(), label
        exits = (x for inner in (label, *region) for x in self._analysis.following[inner])
        meeting = next((x for x in exits if x not in region), None)
        if label not in region and any(self._stores[inner] for inner in region):
            written |= set.intersection(*(self._follow(x, label, meeting) for x in following))
        for inner in region:
            for inst in self._code[inner]:
                self._values[inst.id] = None
        return meeting, None

    def _compute(self, label: Id, came_from: Id | None) -> None:
        values, code = self._values, self._code[label]
        phis = {
            inst.id: values.get(dict(zip(inst.args[1::2], inst.args[::2], strict=True))[came_from])
            if came_from
            else None
            for inst in code
            if inst.op == "Phi"
        }
        values.update(phis)
        for inst in code:
            if inst.op != "Phi":
                values[inst.id] = self._value(inst) if inst.op in _COMPUTED else None

    def _value(self, inst: Instruction) -> Any:
        editor = self._editor
        if inst.op == "Load":
            return self._position.get(editor.decoration("BuiltIn", inst.args[0]))
        operands: list[Any] = [self._values.get(used) for used in inst.args if isinstance(used, Id)]
        if None in operands:
            return None
        if inst.op == "CompositeExtract":
            return operands[0][inst.args[1]]
        if inst.op == "Bitcast":
            scalar = editor.scalar(inst.type)
            return scalar.decode(operands[0]) if scalar and isinstance(operands[0], int) else None
        key = (inst.id, *operands)
        if key not in self._folded:
            self._folded[key] = fold(editor, inst.op, inst.type, inst.args[0], operands)
        return self._folded[key]
