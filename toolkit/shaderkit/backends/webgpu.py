"""The `wgpu` and `dawn` backends: two implementations behind one Python API."""

import importlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise
from typing import Any

import numpy as np

from shaderkit.backends.driver import (
    Command,
    Copy,
    Dispatch,
    Driver,
    choose,
    subgroups_by_vendor,
    whole_words,
)
from shaderkit.backends.engine import Engine
from shaderkit.backends.environments import DeviceFilter
from shaderkit.errors import CompileError, CrashError
from shaderkit.model.artifact import Artifact, EntryPoint, Feature, Slot
from shaderkit.model.job import Binding, Bytes, Device, Launch
from shaderkit.model.limits import Limits

_FEATURES: dict[str, tuple[Feature, ...]] = {
    "subgroup": ("subgroups",),
    "subgroups": ("subgroups",),
    "subgroup-barrier": (),
    "shader-f16": ("f16",),
    "shader-f64": ("f64",),
    "shader-i16": ("int16",),
    "shader-int64": ("int64",),
    "shader-int64-atomic-min-max": (),
    "shader-int64-atomic-all-ops": ("int64-atomics",),
    "shader-float32-atomic": ("float-atomics",),
    "immediates": ("immediates",),
    "memory-decoration-coherent": (),
    "memory-decoration-volatile": (),
    "timestamp-query": (),
}
_RANKS = {"CPU": 0, "DiscreteGPU": 2}
_KEPT_STAGING_BYTES = 16 << 20


@dataclass(frozen=True)
class _WebGpuPipeline:
    handle: Any
    layouts: list[Any]
    baton: Slot | None


def open_engine(name: str, wanted: DeviceFilter) -> Engine:
    return Engine(WebGpuDriver(name, wanted))


class WebGpuDriver(Driver):
    def __init__(self, name: str, wanted: DeviceFilter) -> None:
        self._name = name
        self._api = _start(name)
        adapters = [
            (adapter, adapter.info["device"], _RANKS.get(adapter.info["adapter_type"], 1))
            for adapter in self._api.gpu.enumerate_adapters_sync()
            if adapter.info["backend_type"] in ("Vulkan", "Metal", "D3D12")
        ]
        adapter = choose(adapters, wanted)
        enabled = sorted(_FEATURES.keys() & adapter.features)
        self._device = adapter.request_device_sync(
            required_features=enabled, required_limits=dict(adapter.limits)
        )
        software = adapter.info["adapter_type"] == "CPU"
        self.device = Device(
            adapter.info["device"],
            adapter.info["description"],
            software,
            frozenset(feature for each in enabled for feature in _FEATURES[each]),
            _limits(self._device.limits),
            timestamps="timestamp-query" in enabled and not software,
            discrete=adapter.info["adapter_type"] == "DiscreteGPU",
            subgroups=subgroups_by_vendor(
                f"{adapter.info['vendor']} {adapter.info['device']}", software=software
            ),
        )
        self._staging: Any = None
        self._baton = self.create_buffer(4)

    def create_pipeline(
        self, artifact: Artifact, entry: EntryPoint, launch: Launch
    ) -> _WebGpuPipeline:
        slots = [binding.slot for binding in launch.bindings]
        if baton := self._baton_slot(slots):
            slots.append(baton)
        try:
            layouts = [
                self._device.create_bind_group_layout(
                    entries=[self._layout_entry(slot) for slot in slots if slot.group == group]
                )
                for group in range(max((slot.group + 1 for slot in slots), default=0))
            ]
            immediates = {"immediate_size": len(launch.push)} if launch.push else {}
            stage = {
                "module": self._device.create_shader_module(
                    code=artifact.files[entry.file].decode()
                ),
                "entry_point": entry.symbol,
                "constants": {key: float(value) for key, value in launch.constants.items()},
            }
            layout = self._device.create_pipeline_layout(bind_group_layouts=layouts, **immediates)
            handle = self._device.create_compute_pipeline(layout=layout, compute=stage)
        except (self._api.GPUError, self._api.GPUPipelineError) as error:
            raise CompileError(f"{self._name}: {str(error).strip()}") from None
        return _WebGpuPipeline(handle, layouts, baton)

    def destroy_pipeline(self, pipeline: _WebGpuPipeline) -> None:
        pipeline.layouts.clear()

    def create_buffer(self, size: int) -> Any:
        usage = self._api.BufferUsage
        bound = usage.STORAGE | usage.UNIFORM | usage.INDIRECT
        return self._device.create_buffer(size=size, usage=bound | usage.COPY_SRC | usage.COPY_DST)

    def destroy_buffer(self, buffer: Any) -> None:
        buffer.destroy()

    def run(
        self,
        uploads: Sequence[tuple[Any, Bytes]],
        commands: Sequence[Command],
        downloads: Sequence[tuple[Any, int]],
    ) -> list[Bytes]:
        for buffer, data in uploads:
            self._device.queue.write_buffer(buffer, 0, data)
        encoder = self._device.create_command_encoder()
        self._encode(encoder, commands)
        return self._finish(encoder, downloads)

    def time(self, before: Sequence[Command], commands: Sequence[Command]) -> float:
        # A submission of its own: WebGPU would let it overlap the timed pass.
        self.run([], before, [])
        encoder = self._device.create_command_encoder()
        if not self.device.timestamps:
            self._encode(encoder, commands)
            start = time.perf_counter()
            self._finish(encoder, [])
            return time.perf_counter() - start
        usage = self._api.BufferUsage
        queries = self._device.create_query_set(type="timestamp", count=2)
        ticks = self._device.create_buffer(size=16, usage=usage.QUERY_RESOLVE | usage.COPY_SRC)
        writes = {"beginning_of_pass_write_index": 0, "end_of_pass_write_index": 1}
        self._encode(encoder, commands, {"query_set": queries, **writes})
        encoder.resolve_query_set(queries, 0, 2, ticks, 0)
        first, last = self._finish(encoder, [(ticks, 16)])[0].view(np.uint64).tolist()
        queries.destroy()
        ticks.destroy()
        return float(last - first) * self._tick_nanoseconds() * 1e-9

    def _tick_nanoseconds(self) -> float:
        if self._name == "dawn":
            return 1.0
        # wgpu resolves raw ticks, and wgpu-py does not wrap the call that scales them.
        native = importlib.import_module("wgpu.backends.wgpu_native._ffi").lib
        return float(native.wgpuQueueGetTimestampPeriod(self._device.queue._internal))

    def _baton_slot(self, slots: Sequence[Slot]) -> Slot | None:
        """A spare binding for one buffer that every dispatch is said to write. Without it, wgpu
        lets timed runs on different buffers overlap, and they look faster than they are."""
        used = sum(slot.kind == "storage" for slot in slots)
        if self._name != "wgpu" or used >= self.device.limits.storage_buffers:
            return None
        taken = {slot.binding for slot in slots if slot.group == 0}
        return Slot("storage", 0, min(set(range(len(taken) + 1)) - taken), writable=True)

    def _layout_entry(self, slot: Slot) -> dict[str, Any]:
        storage = "storage" if slot.writable else "read-only-storage"
        return {
            "binding": slot.binding,
            "visibility": self._api.ShaderStage.COMPUTE,
            "buffer": {"type": "uniform" if slot.kind == "uniform" else storage},
        }

    def _encode(self, encoder: Any, commands: Sequence[Command], timestamps: Any = None) -> None:
        for is_copy, run in groupby(commands, lambda command: isinstance(command, Copy)):
            compute = None if is_copy else encoder.begin_compute_pass(timestamp_writes=timestamps)
            for command in run:
                if isinstance(command, Copy):
                    encoder.copy_buffer_to_buffer(
                        command.source, 0, command.destination, 0, command.size
                    )
                else:
                    self._dispatch(compute, command)
            if compute:
                compute.end()

    def _dispatch(self, compute: Any, command: Dispatch) -> None:
        launch = command.launch
        compute.set_pipeline(command.pipeline.handle)
        for group, layout in enumerate(command.pipeline.layouts):
            entries = [_entry(b, command.buffers) for b in launch.bindings if b.slot.group == group]
            if (baton := command.pipeline.baton) and group == baton.group:
                entries.append({"binding": baton.binding, "resource": {"buffer": self._baton}})
            compute.set_bind_group(
                group, self._device.create_bind_group(layout=layout, entries=entries)
            )
        if launch.push:
            compute.set_immediates(0, launch.push, 0, len(launch.push))
        if launch.indirect:
            view = launch.indirect.view
            compute.dispatch_workgroups_indirect(command.buffers[view.memory], view.start)
        else:
            compute.dispatch_workgroups(*launch.groups)

    def _finish(self, encoder: Any, downloads: Sequence[tuple[Any, int]]) -> list[Bytes]:
        """Submits, and waits by mapping the one buffer that everything is copied to."""
        offsets = [0, *accumulate(size for _, size in downloads)]
        total = max(offsets[-1], 8)
        if self._staging is None or not total <= self._staging.size <= _KEPT_STAGING_BYTES:
            if self._staging is not None:
                self._staging.destroy()
            usage = self._api.BufferUsage.MAP_READ | self._api.BufferUsage.COPY_DST
            self._staging = self._device.create_buffer(size=max(total, 1 << 20), usage=usage)
        if not downloads:
            encoder.clear_buffer(self._staging, 0, total)  # so that the map waits for this work
        for (buffer, size), offset in zip(downloads, offsets, strict=False):
            encoder.copy_buffer_to_buffer(buffer, 0, self._staging, offset, size)
        self._device.queue.submit([encoder.finish()])
        try:
            self._staging.map_sync("READ_NOSYNC", 0, total)  # plain READ would submit once more
        except RuntimeError as error:
            raise CrashError(str(error)) from None
        data = np.frombuffer(self._staging.read_mapped(0, total), np.uint8)
        self._staging.unmap()
        return [data[start:end] for start, end in pairwise(offsets)]


def _start(name: str) -> Any:
    package, native = ("wgpudawn", "dawn") if name == "dawn" else ("wgpu", "wgpu_native")
    extras = importlib.import_module(f"{package}.backends.{native}.extras")
    # Dawn rounds timestamps to 100 µs, as a guard against timing attacks in a browser.
    options = {"disable_toggles": ["timestamp_quantization"]} if name == "dawn" else {}
    extras.set_instance_extras(backends=["Primary"], **options)
    return importlib.import_module(package)


def _entry(binding: Binding, buffers: Sequence[Any]) -> dict[str, Any]:
    (view,) = binding.views
    size = whole_words(max(view.size, binding.min_size))
    resource = {"buffer": buffers[view.memory], "offset": view.start, "size": size}
    return {"binding": binding.slot.binding, "resource": resource}


def _limits(limits: dict[str, int]) -> Limits:
    x, y, z = (limits[f"max-compute-workgroup-size-{axis}"] for axis in "xyz")
    return Limits(
        storage_buffers=limits["max-storage-buffers-per-shader-stage"],
        uniform_buffers=limits["max-uniform-buffers-per-shader-stage"],
        storage_bytes=limits["max-storage-buffer-binding-size"],
        uniform_bytes=limits["max-uniform-buffer-binding-size"],
        push_bytes=limits.get("max-immediate-size", 0),
        bind_groups=limits["max-bind-groups"],
        workgroup_bytes=limits["max-compute-workgroup-storage-size"],
        workgroup_invocations=limits["max-compute-invocations-per-workgroup"],
        workgroup_size=(x, y, z),
        storage_alignment=limits["min-storage-buffer-offset-alignment"],
        uniform_alignment=limits["min-uniform-buffer-offset-alignment"],
    )
