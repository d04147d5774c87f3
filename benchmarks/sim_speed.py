"""The simulator's speed with every check on: `python benchmarks/sim_speed.py`.

An invocation-instruction is one SPIR-V instruction run by one active invocation. Each figure is
the best of three runs in CPU time, after a first run that decodes the module.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from shaderkit.compile import build
from shaderkit.model.job import GUARD, Binding, Job, Launch, Memory, View
from shaderkit.model.source import Source
from shaderkit.sim import Simulator

GOAL = 20e6
SIZE = 256
FRAME = """#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
shared float a[256], b[256];
void main() {
    uint t = gl_LocalInvocationID.x, i = gl_GlobalInvocationID.x, n = x.length();
    float sum = 0;
    BODY
    y[i] = sum;
}
"""
KERNELS = {
    "elementwise": "float v = x[i]; sum = v / (1 + exp(-v));",
    "tree reductions": """
        for (uint row = 0; row < 32; row++) {
            a[t] = x[(i + row) % n];
            barrier();
            for (uint span = 128; span > 0; span /= 2) {
                if (t < span) a[t] += a[t + span];
                barrier();
            }
            sum += a[0];
            barrier();
        }""",
    "tiled product": """
        for (uint tile = 0; tile < 16; tile++) {
            a[t] = x[(i + tile) % n];
            b[t] = x[(t + tile * 256) % n];
            barrier();
            for (uint k = 0; k < 16; k++) sum += a[t / 16 * 16 + k] * b[k * 16 + t % 16];
            barrier();
        }""",
    "subgroup sums": "for (uint k = 0; k < 128; k++) sum += subgroupAdd(x[(i + k) % n]);",
    "divergent loops": """
        for (uint k = 0; k < t; k++) {
            float v = x[(i + k) % n];
            if (v > 0) sum += v; else if (v < -1) continue; else sum *= 0.5;
        }""",
}


def measure(simulator: Simulator, path: Path, groups: int) -> tuple[int, float, float]:
    """Invocation-instructions, seconds, and the work that the simulator counted."""
    artifact = build(Source(path), "sim")
    simulator.load(artifact)
    x = np.random.default_rng(0).standard_normal(groups * SIZE, np.float32)
    data = np.pad(x.view(np.uint8), GUARD)
    memories = Memory("x", "input", data, x.nbytes), Memory("y", "output", data, x.nbytes)
    slots = [resource.slots[0] for resource in artifact.resources]
    bindings = tuple(Binding(slot, (View(slot.binding, x.nbytes),)) for slot in slots)
    job = Job(memories, (Launch(artifact.key, "main", (groups, 1, 1), bindings),))
    seconds = []
    for _ in range(4):
        before, start = simulator.instructions, time.process_time()
        outcome = simulator.run(job)
        seconds.append(time.process_time() - start)
        assert outcome.finished and not outcome.faults, outcome.faults
    return simulator.instructions - before, min(seconds[1:]), outcome.work


def main() -> int:
    simulator, slowest = Simulator(), float("inf")
    print(f"{'kernel':18}{'workgroups':>11}{'millions/s':>12}{'seconds':>10}{'work':>9}")
    with tempfile.TemporaryDirectory() as folder:
        for number, (name, body) in enumerate(KERNELS.items()):
            path = Path(folder, f"{number}.comp").resolve()
            path.write_text(FRAME.replace("BODY", body))
            for groups in (1, 16, 256):
                instructions, seconds, work = measure(simulator, path, groups)
                rate = instructions / seconds
                print(f"{name:18}{groups:11}{rate / 1e6:12.0f}{seconds:10.4f}{work:9.4f}")
                slowest = min(slowest, rate)
    print(f"slowest: {slowest / 1e6:.0f} million a second")
    return int(slowest < GOAL)


if __name__ == "__main__":
    sys.exit(main())
