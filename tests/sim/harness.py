"""Runs a shader's text on the simulator, in this process."""

import hashlib
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shaderkit.compile import build
from shaderkit.model.behaviour import Behaviour
from shaderkit.model.job import GUARD, Binding, Job, Launch, Memory, Outcome, View
from shaderkit.model.source import Source
from shaderkit.sim import Simulator

SIMULATOR = Simulator()
_FOLDER = tempfile.TemporaryDirectory(prefix="shaderkit-sim-")
_EXTENSIONS = [
    "EXT_shader_explicit_arithmetic_types",
    "EXT_nonuniform_qualifier",
    *(f"KHR_shader_subgroup_{name}" for name in ("basic", "vote", "arithmetic", "ballot", "quad")),
    *(f"KHR_shader_subgroup_{name}" for name in ("shuffle", "shuffle_relative", "clustered")),
]


@dataclass(eq=False)
class Buffer:
    role: str
    array: np.ndarray


def output(count, dtype="uint32", role="output"):
    return Buffer(role, np.full(count * np.dtype(dtype).itemsize, 0xCD, np.uint8).view(dtype))


def scratch(count, dtype="uint32"):
    return output(count, dtype, "scratch")


def state(values, dtype="uint32"):
    return Buffer("state", np.array(values, dtype))


def uints(*values):
    return np.array(values, np.uint32)


def write(text, suffix):
    data = text if isinstance(text, bytes) else textwrap.dedent(text).encode()
    path = Path(_FOLDER.name, hashlib.sha256(data).hexdigest()[:16] + suffix).resolve()
    path.write_bytes(data)
    return path


def glsl(body, declarations="", *, size=64, extensions=()):
    """A shader with the buffers `x` and `y` of uint, and `t` and `i` as local and global index."""
    lines = [
        "#version 460",
        *(f"#extension GL_{name} : require" for name in (*_EXTENSIONS, *extensions)),
        f"layout(local_size_x = {size}) in;",
        "layout(binding = 0) coherent buffer X { uint x[]; };",
        "layout(binding = 1) coherent buffer Y { uint y[]; };",
        declarations,
        "void main() {",
        "uint t = gl_LocalInvocationIndex, i = gl_GlobalInvocationID.x;",
        body,
        "}",
    ]
    return write("\n".join(lines), ".comp")


def wgsl(body, declarations="", *, size=64):
    lines = [
        "@group(0) @binding(0) var<storage, read_write> x: array<u32>;",
        "@group(0) @binding(1) var<storage, read_write> y: array<u32>;",
        declarations,
        f"@compute @workgroup_size({size})",
        "fn main(@builtin(local_invocation_index) t: u32,",
        "        @builtin(global_invocation_id) id: vec3<u32>) {",
        "let i = id.x;",
        body,
        "}",
    ]
    return write("\n".join(lines), ".wgsl")


@dataclass
class Run:
    outcome: Outcome
    arrays: dict

    def __getitem__(self, name):
        return self.arrays[name]

    @property
    def faults(self):
        """Each as its kind and the comments that end its lines, such as "race: write read"."""
        return sorted(map(_summary, self.outcome.faults))

    @property
    def message(self):
        (fault,) = self.outcome.faults
        return fault.message


def _summary(fault):
    text = Path(fault.file).read_text().splitlines()
    numbers = dict.fromkeys(n for n in (fault.line, fault.other_line) if n)
    return f"{fault.kind}: " + " ".join(text[n - 1].rpartition("//")[2].strip() for n in numbers)


def simulate(
    *paths,
    groups=1,
    subgroup_size=None,
    freedoms=(),
    assumes=(),
    work_limit=None,
    constants=None,
    **bind,
):
    """One launch for each path. A plain array is an input; a list is an array of buffers."""
    lists = {name: value if isinstance(value, list) else [value] for name, value in bind.items()}
    named = {id(value): (name, value) for name, values in lists.items() for value in values}
    numbers = {identity: number for number, identity in enumerate(named)}
    memories = [_memory(name, value) for name, value in named.values()]
    views = {
        name: tuple(View(numbers[id(v)], memories[numbers[id(v)]].size) for v in values)
        for name, values in lists.items()
    }
    groups = (groups, 1, 1) if isinstance(groups, int) else groups
    launches = [_launch(path, groups, views, constants or {}) for path in paths]
    job = Job(
        tuple(memories),
        tuple(launches),
        Behaviour(subgroup_size, frozenset(freedoms)),
        work_limit,
        frozenset(assumes),
    )
    outcome = SIMULATOR.run(job)
    arrays = {
        name: data[GUARD:-GUARD].view(getattr(value, "array", value).dtype)
        for (name, value), data in zip(named.values(), outcome.memories, strict=True)
    }
    return Run(outcome, arrays)


def _memory(name, value):
    buffer = value if isinstance(value, Buffer) else Buffer("input", value)
    data = np.pad(np.ascontiguousarray(buffer.array).reshape(-1).view(np.uint8), GUARD)
    return Memory(name, buffer.role, data, buffer.array.nbytes)


def _launch(path, groups, views, constants):
    lengths = {name: len(bound) for name, bound in views.items() if len(bound) > 1}
    artifact = build(
        Source(path),
        "sim",
        features=SIMULATOR.device.features,
        constants=constants,
        array_lengths=lengths,
    )
    SIMULATOR.load(artifact)
    bindings = tuple(
        Binding(resource.slots[0], views[name])
        for resource in artifact.resources
        for name in resource.names
        if name in views and resource.slots
    )
    kept = {c.key: constants[c.name] for c in artifact.constants if c.key and c.name in constants}
    return Launch(artifact.key, artifact.entry_points[0].name, groups, bindings, constants=kept)
