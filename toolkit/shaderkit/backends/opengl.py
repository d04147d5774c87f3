"""The `opengl` backend: the emitted GLSL, straight to a headless driver."""

import ctypes
import time
from collections.abc import Iterator, Sequence
from typing import Any

import moderngl
import numpy as np

from shaderkit import system
from shaderkit.backends.driver import (
    Command,
    Copy,
    Driver,
    choose,
    subgroups_by_vendor,
    whole_words,
)
from shaderkit.backends.engine import Engine
from shaderkit.backends.environments import DeviceFilter
from shaderkit.errors import CompileError, ToolError
from shaderkit.model.artifact import Artifact, EntryPoint, Feature
from shaderkit.model.job import Binding, Bytes, Device, Launch
from shaderkit.model.limits import Limits

_EXTENSIONS: dict[str, Feature] = {
    "GL_KHR_shader_subgroup": "subgroups",
    "GL_ARB_gpu_shader_fp64": "f64",
    "GL_ARB_gpu_shader_int64": "int64",
    "GL_NV_shader_atomic_int64": "int64-atomics",
    "GL_NV_shader_atomic_float": "float-atomics",
}
_LEAST_VERSION = 450
"""That of the emitted GLSL."""
_CORE_PROFILE = 330
"""A driver that is asked for this gives the newest version that it has."""
_SOFTWARE = ("llvmpipe", "softpipe", "swiftshader")
_MAX_COMPUTE_SHARED_MEMORY_SIZE = 0x8262
_MAX_SHADER_STORAGE_BLOCK_SIZE = 0x90DE
_SHADER_STORAGE_BUFFER_OFFSET_ALIGNMENT = 0x90DF


def open_engine(name: str, wanted: DeviceFilter) -> Engine:
    return Engine(OpenGlDriver(wanted))


class OpenGlDriver(Driver):
    def __init__(self, wanted: DeviceFilter) -> None:
        self._gl = _context(choose(_candidates(), wanted), _LEAST_VERSION)
        info = self._gl.info
        software = _is_software(info["GL_RENDERER"])
        limits = Limits(
            storage_buffers=info["GL_MAX_COMPUTE_SHADER_STORAGE_BLOCKS"],
            uniform_buffers=info["GL_MAX_COMPUTE_UNIFORM_BLOCKS"],
            storage_bytes=_query(_MAX_SHADER_STORAGE_BLOCK_SIZE, 1 << 27),
            uniform_bytes=info["GL_MAX_UNIFORM_BLOCK_SIZE"],
            workgroup_bytes=_query(_MAX_COMPUTE_SHARED_MEMORY_SIZE, 1 << 15),
            workgroup_invocations=info["GL_MAX_COMPUTE_WORK_GROUP_INVOCATIONS"],
            workgroup_size=info["GL_MAX_COMPUTE_WORK_GROUP_SIZE"],
            storage_alignment=_query(_SHADER_STORAGE_BUFFER_OFFSET_ALIGNMENT, 256),
            uniform_alignment=info["GL_UNIFORM_BUFFER_OFFSET_ALIGNMENT"],
        )
        features = frozenset(_EXTENSIONS[each] for each in _EXTENSIONS.keys() & self._gl.extensions)
        # Mesa's software driver answers timer queries with about zero.
        name, version = info["GL_RENDERER"], info["GL_VERSION"]
        discrete = "NVIDIA" in version and "Tegra" not in name  # OpenGL has no query for it
        self.device = Device(
            name,
            version,
            software,
            features,
            limits,
            not software,
            discrete=discrete,
            subgroups=subgroups_by_vendor(f"{info['GL_VENDOR']} {name}", software=software),
        )
        self._timer = self._gl.query(time=True)

    def create_pipeline(self, artifact: Artifact, entry: EntryPoint, launch: Launch) -> Any:
        try:
            return self._gl.compute_shader(artifact.files[entry.file].decode())
        except moderngl.Error as error:
            raise CompileError(f"the OpenGL driver: {' '.join(str(error).split())}") from None

    def destroy_pipeline(self, pipeline: Any) -> None:
        pipeline.release()

    def create_buffer(self, size: int) -> Any:
        return self._gl.buffer(reserve=size)

    def destroy_buffer(self, buffer: Any) -> None:
        buffer.release()

    def run(
        self,
        uploads: Sequence[tuple[Any, Bytes]],
        commands: Sequence[Command],
        downloads: Sequence[tuple[Any, int]],
    ) -> list[Bytes]:
        for buffer, data in uploads:
            buffer.write(data)
        self._issue(commands)
        self._finish()
        return [np.frombuffer(buffer.read(size), np.uint8) for buffer, size in downloads]

    def time(self, before: Sequence[Command], commands: Sequence[Command]) -> float:
        self._issue(before)  # the GPU is busy with these while the timed ones are queued
        if not self.device.timestamps:
            self._finish()
            start = time.perf_counter()
            self.run([], commands, [])
            return time.perf_counter() - start
        with self._timer:
            self._issue(commands)
        self._finish()
        return float(self._timer.elapsed) * 1e-9

    def _issue(self, commands: Sequence[Command]) -> None:
        written: set[int] = set()
        for command in commands:
            if isinstance(command, Copy):
                self._gl.memory_barrier(moderngl.BUFFER_UPDATE_BARRIER_BIT)
                self._gl.copy_buffer(command.destination, command.source, command.size)
                continue
            for binding in command.launch.bindings:
                self._bind(binding, command.buffers[binding.views[0].memory], written)
            if indirect := command.launch.indirect:
                self._gl.memory_barrier(moderngl.COMMAND_BARRIER_BIT)
                counts = command.buffers[indirect.view.memory]
                command.pipeline.run_indirect(counts, indirect.view.start)
            else:
                command.pipeline.run(*command.launch.groups)
            self._gl.memory_barrier(moderngl.SHADER_STORAGE_BARRIER_BIT)

    def _bind(self, binding: Binding, buffer: Any, written: set[int]) -> None:
        (view,) = binding.views
        size = whole_words(max(view.size, binding.min_size))
        if binding.slot.kind == "storage":
            buffer.bind_to_storage_buffer(binding.slot.binding, view.start, size)
            written.update([buffer.glo] * binding.slot.writable)
            return
        if buffer.glo in written:  # only then: this barrier costs microseconds
            self._gl.memory_barrier(moderngl.UNIFORM_BARRIER_BIT)
        std140_size = -(-size // 16) * 16
        buffer.bind_to_uniform_block(binding.slot.binding, view.start, std140_size)

    def _finish(self) -> None:
        self._gl.memory_barrier()
        self._gl.finish()
        if (error := self._gl.error) != "GL_NO_ERROR":
            raise ToolError(f"the OpenGL driver reported {error}")


def _context(index: int, version: int) -> Any:
    if system.NAME != "Linux":
        return moderngl.create_context(version, standalone=True)
    egl: dict[str, Any] = {"backend": "egl", "device_index": index}
    egl |= {"libegl": "libEGL.so.1", "libgl": "libOpenGL.so.0"}
    return moderngl.create_context(version, standalone=True, **egl)


def _candidates() -> Iterator[tuple[int, str, int]]:
    failure: Exception | None = None
    found, too_old = False, None
    for index in range(16 if system.NAME == "Linux" else 1):
        try:
            context = _context(index, _CORE_PROFILE)
        except Exception as error:  # glcontext raises nothing more specific
            failure = failure or error
            if "device index" in str(error):
                break
            continue
        name, version = context.info["GL_RENDERER"], context.version_code
        context.release()
        if version < _LEAST_VERSION:
            too_old = f"{name} has OpenGL {version // 100}.{version // 10 % 10}"
            continue
        found = True
        yield index, name, 0 if _is_software(name) else 1 + ("Intel" not in name)
    if not found:
        raise ToolError(f"no headless OpenGL 4.5 driver was found ({too_old or failure})")


def _is_software(renderer: str) -> bool:
    return any(name in renderer.lower() for name in _SOFTWARE)


def _query(parameter: int, promised: int) -> int:
    """A limit that moderngl does not give, or only as a 32-bit number."""
    value = ctypes.c_int64(promised)
    if system.NAME == "Linux":
        ctypes.CDLL("libOpenGL.so.0").glGetInteger64v(parameter, ctypes.byref(value))
    return value.value
