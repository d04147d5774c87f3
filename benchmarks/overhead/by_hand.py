"""What one would write without shaderkit: wgpu and Hypothesis, with one cached pipeline."""

from pathlib import Path

import numpy as np
import wgpu
from hypothesis import given, settings
from hypothesis import strategies as st
from wgpu.backends.wgpu_native.extras import set_instance_extras

set_instance_extras(backends=["Primary"])
device = wgpu.gpu.request_adapter_sync(power_preference="high-performance").request_device_sync()
module = device.create_shader_module(code=Path(__file__).with_name("scale.wgsl").read_text())
pipeline = device.create_compute_pipeline(layout="auto", compute={"module": module})
layout = pipeline.get_bind_group_layout(0)
usage = wgpu.BufferUsage


@settings(max_examples=1000, deadline=None, database=None)
@given(st.integers(1, 2000), st.integers(0, 2**32))
def check(n: int, seed: int) -> None:
    x = np.random.default_rng(seed).standard_normal(n, np.float32)
    buffers = [
        device.create_buffer_with_data(data=x, usage=usage.STORAGE),
        device.create_buffer(size=x.nbytes, usage=usage.STORAGE | usage.COPY_SRC),
        device.create_buffer_with_data(data=np.uint32([n]), usage=usage.UNIFORM),
    ]
    entries = [{"binding": i, "resource": {"buffer": each}} for i, each in enumerate(buffers)]
    encoder = device.create_command_encoder()
    compute = encoder.begin_compute_pass()
    compute.set_pipeline(pipeline)
    compute.set_bind_group(0, device.create_bind_group(layout=layout, entries=entries))
    compute.dispatch_workgroups(-(-n // 64))
    compute.end()
    device.queue.submit([encoder.finish()])
    y = np.frombuffer(device.queue.read_buffer(buffers[1]), np.float32)
    assert np.allclose(y, 2 * x.astype(np.float64) + 1, rtol=1e-5, atol=1e-6)


check()
