"""Made-up launches."""

import numpy as np

from shaderkit.compile import build
from shaderkit.launches import Launcher, LaunchSearch, made_up_constants
from shaderkit.model.source import Source
from shaderkit.sim import Simulator

MODES = """#version 450
layout(local_size_x_id = 0) in;
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };
layout(binding = 2) readonly buffer Ids { uint ids[]; };
layout(push_constant) uniform P { uint count; uint mode; float cap; } p;
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i >= p.count) return;
    float v = x[2 * i];
    if (p.mode == 7)
        v += 1.0;
    if (p.count > 300)
        v *= 2.0;
    if (p.cap < 0.0)
        v = -v;
    if (ids[i] > 100000)
        v = 0.0;
    y[i] = v;
}
"""


def test_the_search_runs_every_line_and_its_jobs_repeat(tmp_path):
    (path := tmp_path / "modes.comp").write_text(MODES)
    bare = build(Source(path), "sim", entries=())
    constants = made_up_constants(bare, bare.entry_points[0], {})
    artifact = build(Source(path), "sim", constants=constants)
    assert artifact.entry_points[0].workgroup_size == (64, 1, 1)
    launcher = Launcher(artifact, artifact.entry_points[0], constants)
    search = LaunchSearch(launcher)
    search.explore()
    assert search.is_complete

    first = search.useful[0]
    job, simulator = launcher.job(first.values), Simulator()
    number = {memory.name: number for number, memory in enumerate(job.memories)}
    assert first.values["p.count"] == 8
    assert (first.paths.read[number["x"]], first.paths.written) == (15 * 4, {number["y"]: 8 * 4})
    simulator.load(artifact)
    once, again = (simulator.run(each) for each in (job, launcher.job(first.values)))
    assert not once.faults
    assert all(map(np.array_equal, once.memories, again.memories))
