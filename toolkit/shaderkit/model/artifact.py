"""What comes out of the compiler: code, and the reflection needed to run it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from shaderkit.model.matrices import MatrixNeeds
from shaderkit.model.source import Language, Number

Target = Literal["wgsl", "wgsl-naga", "spirv", "glsl", "msl", "hlsl", "sim"]
"""`sim` is no output: it is the source's own SPIR-V, with lines of the author's files."""

Feature = Literal[
    "subgroups",
    "f16",
    "f64",
    "int8",
    "int16",
    "int64",
    "storage8",
    "storage16",
    "int64-atomics",
    "float-atomics",
    "integer-dot",
    "buffer-arrays",
    "cooperative-matrix",
    "immediates",
    "device-addresses",
]
"""What code may need and a device may offer."""

SUBGROUP_FEATURES: frozenset[Feature] = frozenset({"subgroups", "cooperative-matrix"})
"""Those whose code depends on how subgroups are formed."""

ResourceKind = Literal["storage", "uniform", "push"]
WorkgroupSize = tuple[int, int, int]


@dataclass(frozen=True)
class Member:
    name: str
    offset: int
    layout: "Layout"


@dataclass(frozen=True)
class Layout:
    """A type as it lies in memory.

    A vector, matrix or array is `count` times `element`, `stride` bytes apart. A matrix's elements
    are always its columns; a row-major one differs only in the two strides.
    """

    kind: Literal["scalar", "vector", "matrix", "array", "struct"]
    size: int
    """Bytes, counting a runtime-sized array as empty."""
    dtype: str | None = None
    """A scalar's numpy name. `bool` takes four bytes."""
    element: "Layout | None" = None
    count: int | None = None
    """`None` for a runtime-sized array."""
    stride: int = 0
    members: tuple[Member, ...] = ()


@dataclass(frozen=True)
class Slot:
    """Where the emitted code expects a resource. OpenGL's `group` is always 0."""

    kind: ResourceKind
    group: int = 0
    binding: int = 0
    writable: bool = False
    count: int | None = None
    """Set for a native array of buffers; 0 when it is unsized."""


@dataclass(frozen=True)
class Resource:
    """A buffer or block as the source declares it. Blocks that alias one binding are one."""

    names: tuple[str, ...]
    """Every name that binds it, the best first. Empty in SPIR-V without names."""
    kind: ResourceKind
    address: tuple[int, int] | None
    """The source's (set, binding); `None` for push constants and loose uniforms."""
    layout: Layout
    """Of the widest alias, less any wrapper that a compiler added. No lowering moves a byte."""
    slots: tuple[Slot, ...]
    """One, or one per buffer for a lowered array; none where the emitted code dropped it."""
    writable: bool = False
    length: int | None = None
    """Set for an array of buffers; 0 when it is unsized."""
    loose: bool = False
    """A block gathered from loose uniforms: each member is bound by its own name."""
    min_size: int = 0
    """The fewest bytes that the emitted code's declaration may be bound to."""


@dataclass(frozen=True)
class Constant:
    """An override or specialization constant of the source."""

    name: str | None
    id: int | None
    dtype: str
    default: Number | None
    key: str | None
    """What sets it when a pipeline is made: the SpecId, or WGSL's id or name. `None` if fixed."""
    value: Number | None = None
    """What it was fixed to."""


Span = tuple[int, int, int]
"""An index into `Artifact.resources`, the first of some bytes in it, and their end."""


@dataclass(frozen=True)
class EntryPoint:
    name: str
    """In the source."""
    symbol: str
    """In the emitted code."""
    file: str
    """The key in `Artifact.files` of the code that holds it."""
    workgroup_size: tuple[int, int, int]
    workgroup_bytes: int
    resources: tuple[int, ...]
    """Indices into `Artifact.resources` of those that it uses."""
    needs: frozenset[Feature] = frozenset()
    matrices: MatrixNeeds = field(default_factory=MatrixNeeds)
    line: int | None = None
    adds_in_f16: bool = False
    rounds_to_f16: bool = False
    constants: tuple[int, ...] = ()
    """Indices into `Artifact.constants` of those that it depends on."""
    reads: tuple[Span, ...] = ()
    """The fields whose values it may use."""
    address_sources: tuple[tuple[Span, ...], ...] = ()
    """For each device address that it follows, the fields from which that may stem."""
    packed_workgroup_bytes: int = 0
    """Without the rounding of each variable that `workgroup_bytes` has from WebGPU."""

    @property
    def uses_subgroups(self) -> bool:
        return bool(self.needs & SUBGROUP_FEATURES)


@dataclass(frozen=True)
class Specialization:
    """A pipeline that a spec runs."""

    entry_point: str
    constants: tuple[tuple[str, Number], ...]
    """What the spec sets, by `Constant.key`."""
    workgroup_size: tuple[int, int, int]
    workgroup_bytes: int


@dataclass(frozen=True)
class BufferSizes:
    """Metal's buffers have no length, so the host binds their sizes in bytes, as `uint32`s."""

    binding: int
    buffers: tuple[int, ...]
    """The bindings whose sizes these are, in order."""


@dataclass(frozen=True)
class Requirements:
    """What a SPIR-V module requires of a Vulkan device."""

    version: tuple[int, int] = (1, 0)
    declared: tuple[str, ...] = ()
    """Its capabilities and extensions."""
    features: tuple[str, ...] = ()
    """The features and properties that Vulkan's run-time rules add to those."""


@dataclass(frozen=True)
class Artifact:
    """One source, compiled for one target."""

    key: str
    """A digest of the code: equal keys may share pipelines."""
    target: Target
    files: Mapping[str, bytes]
    """File name suffix (`.spv`, `.main.glsl`) to contents."""
    entry_points: tuple[EntryPoint, ...]
    resources: tuple[Resource, ...]
    constants: tuple[Constant, ...] = ()
    warnings: tuple[str, ...] = ()
    rewrites: tuple[str, ...] = ()
    """The source rewrites, translators and passes that changed the code, in order.

    It is empty exactly when a backend gets the author's program as it is: preprocessed WGSL text,
    a SPIR-V source, or what glslang or Slang made of their own language. So a backend takes the
    untouched source if `not artifact.rewrites`. Several may, or none.
    """
    compiler_options: tuple[str, ...] = ()
    """What the target's own compiler must be given."""
    buffer_sizes: BufferSizes | None = None
    specializations: tuple[Specialization, ...] = ()
    """Set on export, where a spec gives constants."""
    language: Language = "spirv"
    """Of the source, whose rules say what is undefined."""
    requirements: Requirements = Requirements()
    """Set for the `spirv` target."""
