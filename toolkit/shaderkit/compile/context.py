"""A program's resources and entry points, followed through lowering into an `Artifact`."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from shaderkit.compile.declared import is_loose, resource_of
from shaderkit.compile.program import Program, unsupported
from shaderkit.compile.request import EXPRESSIBLE, BuildRequest
from shaderkit.compile.tools import cache
from shaderkit.errors import SpecError
from shaderkit.model.artifact import Artifact, Constant, EntryPoint, Feature, Resource, Slot, Span
from shaderkit.spirv import graph, reflect
from shaderkit.spirv.editor import Editor
from shaderkit.spirv.fields import FieldBytes, field_uses
from shaderkit.spirv.layout import layout_of, least_size, round_up
from shaderkit.spirv.matrices import matrix_needs
from shaderkit.spirv.module import Id, Instruction, Location
from shaderkit.spirv.reflect import BufferVariable


@dataclass
class BoundResource:
    """One resource of the source, and the variables that stand for it now."""

    resource: Resource
    parts: list[list[Id]]
    """For each slot, the variables that alias it."""
    used: bool

    @property
    def variables(self) -> list[Id]:
        return [variable for part in self.parts for variable in part]

    @property
    def label(self) -> str:
        return self.resource.names[0] if self.resource.names else f"binding {self.resource.address}"


class LoweringContext:
    def __init__(self, program: Program, request: BuildRequest) -> None:
        self.program = program
        self.request = request
        self.kept: set[str | int] = set()
        """The names or ids of the constants that stay settable."""
        self.lacking: set[Feature] = set()
        """What SPIR-V uses and its device lacks, for the passes to replace."""
        self.dumps = 0
        editor = program.editor
        self._uses = {
            entry.args[2]: graph.referenced(editor.module, entry.args[1])
            | program.static_uses.get(entry.args[2], set())
            for entry in editor.module.entry_points
        }
        self.bindings = [
            BoundResource(
                resource_of(program, aliases),
                [[buffer.variable for buffer in aliases]],
                any(self._users(buffer) for buffer in aliases),
            )
            for aliases in self._alias_groups()
        ]
        self.entry_points = [self._entry_point(entry) for entry in editor.module.entry_points]

    @property
    def editor(self) -> Editor:
        return self.program.editor

    def _users(self, buffer: BufferVariable) -> set[str]:
        return {name for name, used in self._uses.items() if buffer.variable in used}

    def _alias_groups(self) -> list[list[BufferVariable]]:
        groups: list[list[BufferVariable]] = []
        buffers = reflect.buffers(self.editor)
        for buffer in sorted(buffers, key=lambda buffer: buffer.address or (1 << 32, 0)):
            group = next((g for g in groups if any(self._alias(buffer, b) for b in g)), None)
            if group is None:
                groups.append([buffer])
            else:
                group.append(buffer)
        return groups

    def _alias(self, a: BufferVariable, b: BufferVariable) -> bool:
        if self.program.wgsl or a.address is None or (a.address, a.kind) != (b.address, b.kind):
            return False
        if is_loose(self.editor, a) or is_loose(self.editor, b):
            return False
        users = self._users(a), self._users(b)
        # Entry points of one file may each have their own use for a binding.
        return not all(users) or bool(users[0] & users[1])

    def _entry_point(self, entry: Instruction) -> EntryPoint:
        name, editor = entry.args[2], self.editor
        used = self._uses[name]
        place = self.program.entry_places.get(name)
        size = reflect.workgroup_size(editor, entry.args[1])
        if min(size) < 1:
            raise SpecError(f"these constants give entry point {name} a workgroup size of {size}")
        fields = field_uses(editor, entry.args[1], reflect.buffers(editor))
        return EntryPoint(
            name=name,
            symbol=name,
            file="",
            workgroup_size=size,
            workgroup_bytes=0,
            resources=tuple(
                i for i, b in enumerate(self.bindings) if used.intersection(b.variables)
            ),
            line=place.line if place and place.file == self.program.staged.main else None,
            adds_in_f16=reflect.adds_in_f16(editor, entry.args[1]),
            rounds_to_f16=reflect.rounds_to_f16(editor, entry.args[1]),
            constants=self._constants_of(entry),
            reads=self._spans(fields.reads),
            address_sources=tuple(sorted(map(self._spans, fields.address_sources))),
        )

    def _spans(self, fields: Iterable[FieldBytes]) -> tuple[Span, ...]:
        numbers = {v: number for number, each in enumerate(self.bindings) for v in each.variables}
        return tuple(sorted((numbers[variable], start, end) for variable, start, end in fields))

    def _constants_of(self, entry: Instruction) -> tuple[int, ...]:
        program = self.program
        if not program.constants:
            return ()
        if program.wgsl:
            tree = program.wgsl.tree
            names = {found.name for found in tree.in_dependency_order([tree.named[entry.args[2]]])}
            return tuple(i for i, c in enumerate(program.constants) if c.name in names)
        numbers = reflect.spec_ids(self.editor, entry.args[1])
        return tuple(i for i, c in enumerate(program.constants) if c.id in numbers)

    def add(self, binding: BoundResource, users: Collection[str]) -> None:
        """A resource that the source does not have, for the entry points with these names."""
        self.entry_points = [
            replace(entry, resources=(*entry.resources, len(self.bindings)))
            if entry.name in users
            else entry
            for entry in self.entry_points
        ]
        self.bindings.append(binding)

    def prune(self, *, keep_unused: bool = False) -> None:
        """Keeps each slot of a used resource, also if lowering removed its last access."""
        mentioned = {used for inst in graph.body(self.editor.module) for used in inst.used_ids()}
        for binding in () if keep_unused else self.bindings:
            parts = binding.parts if binding.used else []
            binding.parts = [[v for v in part if v in mentioned] or part[:1] for part in parts]
        constants = [i.id for i in self.editor.module.globals if i.op.startswith("SpecConstant")]
        graph.prune(
            self.editor, keep=[*constants, *(v for b in self.bindings for v in b.variables)]
        )

    def parts(self) -> Iterator[tuple[BoundResource, list[BufferVariable]]]:
        """Each slot, with its variables as they are declared now."""
        buffers = {buffer.variable: buffer for buffer in reflect.buffers(self.editor)}
        for binding in self.bindings:
            for part in binding.parts:
                yield binding, [buffers[variable] for variable in part]

    def require(
        self, needs: Collection[Feature], place: Location | None = None
    ) -> frozenset[Feature]:
        target = self.request.target
        if missing := set(needs) - self.request.features:
            feature = min(missing)
            lacking = "this device" if feature in EXPRESSIBLE[target] else f"the {target} target"
            first_use = place or reflect.uses(self.editor).get(feature)
            place = first_use or next(filter(None, self.program.entry_places.values()), None)
            raise unsupported(f"it needs {feature}, which {lacking} lacks", place)
        return frozenset(needs)

    def artifact(
        self,
        files: Mapping[str, bytes],
        needs: Collection[Feature],
        symbols: Mapping[str, str] | None = None,
    ) -> Artifact:
        """Slots are read off the module. With one file for each entry point, they are in order."""
        editor, target = self.editor, self.request.target
        functions = {entry.args[2]: entry.args[1] for entry in editor.module.entry_points}
        used = {name: graph.referenced(editor.module, each) for name, each in functions.items()}
        suffixes = list(files) * (len(functions) if len(files) == 1 else 1)
        entry_points = tuple(
            replace(
                entry,
                symbol=(symbols or {}).get(entry.name, entry.name),
                file=suffix,
                workgroup_bytes=reflect.workgroup_bytes(editor, used[entry.name], 16),
                packed_workgroup_bytes=reflect.workgroup_bytes(editor, used[entry.name], 1),
                needs=frozenset(needs),
                matrices=matrix_needs(editor),
            )
            for entry, suffix in zip(self.entry_points, suffixes, strict=True)
        )
        constants = tuple(map(self._constant, self.program.constants))
        key, warnings = cache.digest(target, files), tuple(dict.fromkeys(self.program.warnings))
        resources, rewrites = self._resources(), tuple(dict.fromkeys(self.program.rewrites))
        return Artifact(
            key,
            target,
            files,
            entry_points,
            resources,
            constants,
            warnings,
            rewrites,
            language=self.program.staged.language,
        )

    def _constant(self, fixed: Constant) -> Constant:
        if self.kept.isdisjoint((fixed.name, fixed.id)):
            return fixed
        key = str(fixed.name if fixed.id is None else fixed.id)
        default = fixed.value if self.request.as_defaults else fixed.default
        return replace(fixed, key=key, default=default, value=None)

    def _resources(self) -> tuple[Resource, ...]:
        resources = {id(binding): binding.resource for binding in self.bindings}
        for binding, aliases in self.parts():
            first, resource = aliases[0], resources[id(binding)]
            writable = any(buffer.writable for buffer in aliases)
            slot = Slot(first.kind, *(first.address or (0, 0)), writable, first.length)
            size = max(least_size(layout_of(self.editor, buffer.block)) for buffer in aliases)
            size = max(round_up(size, 16 if first.kind == "uniform" else 4), resource.min_size)
            resources[id(binding)] = replace(resource, slots=(*resource.slots, slot), min_size=size)
        return tuple(resources.values())
