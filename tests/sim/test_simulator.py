import gc
import weakref
from dataclasses import replace

import numpy as np
import pytest

from shaderkit.compile import build
from shaderkit.errors import ToolError, UnsupportedError
from shaderkit.model.job import Job, Launch
from shaderkit.model.source import Source
from shaderkit.sim import Simulator
from shaderkit.sim.exec import machine
from shaderkit.toolchain import programs
from sim.harness import glsl, output, simulate, state, uints, wgsl, write


def test_what_it_lacks_is_a_skip_that_names_it():
    shader = glsl("y[t] = clock2x32ARB().x;", extensions=["ARB_shader_clock"])
    with pytest.raises(UnsupportedError, match="OpReadClockKHR") as raised:
        simulate(shader, x=uints(0, 0), y=output(64))
    assert raised.value.file == str(shader)


def test_very_deep_nesting_is_a_skip():
    chain = " else ".join(f"if (t == {k}) y[t] = {k};" for k in range(400))
    with pytest.raises(UnsupportedError, match="too deep"):
        simulate(glsl(chain), y=output(64))


def test_a_long_switch():
    cases = " ".join(f"case {k}: y[i] = {3 * k}; break;" for k in range(512))
    run = simulate(glsl(f"switch (i) {{ {cases} }}"), groups=8, y=output(512))
    assert list(run["y"]) == list(range(0, 1536, 3))


def test_specialization_constants_size_arrays_and_workgroups():
    shader = write(
        """
        #version 450
        layout(constant_id = 0) const uint N = 2;
        layout(constant_id = 1) const float SCALE = 1.0;
        layout(constant_id = 2) const bool FLIP = false;
        layout(constant_id = 3) const int SHIFT = 0;
        layout(local_size_x_id = 0) in;
        layout(binding = 0) buffer Y { float y[]; };
        const uint TWICE = FLIP ? N * 2 : N;
        shared float s[TWICE];
        void main() {
            uint t = gl_LocalInvocationID.x;
            s[TWICE - 1 - t] = t * SCALE + SHIFT;
            barrier();
            y[t] = s[gl_WorkGroupSize.x + t];
        }
        """,
        ".comp",
    )
    constants = {"N": 3, "SCALE": 0.5, "FLIP": True, "SHIFT": -2}
    run = simulate(shader, constants=constants, y=output(3, "float32"))
    assert run.faults == []
    assert list(run["y"]) == [-1, -1.5, -2]


@pytest.mark.parametrize("lanes", [1, 24, 1 << 14])
def test_built_ins_in_three_dimensions_whatever_the_batch(monkeypatch, lanes):
    monkeypatch.setattr(machine, "BATCH_LANES", lanes)
    shader = glsl(
        """
        uvec3 id = gl_GlobalInvocationID, extent = gl_NumWorkGroups * gl_WorkGroupSize;
        y[(id.z * extent.y + id.y) * extent.x + id.x] = t + 100 * gl_WorkGroupID.y;
        """,
        size="2, local_size_y = 3, local_size_z = 2",
    )
    run = simulate(shader, groups=(5, 2, 3), y=output(360))
    z, y, x = np.indices((6, 6, 10))
    assert run.faults == []
    assert list(run["y"]) == list((x % 2 + y % 3 * 2 + z % 2 * 6 + y // 3 * 100).ravel())


def test_an_empty_dispatch_does_nothing():
    run = simulate(glsl("y[0] = 1;"), groups=0, y=state([7]))
    assert (run.outcome.finished, list(run["y"])) == (True, [7])


@pytest.mark.parametrize("size", [4, 8, 16, 32, 64, 128])
def test_every_subgroup_size_with_a_short_last_subgroup(size):
    shader = glsl(
        """
        uvec4 odd = subgroupBallot(t % 2 == 1);
        y[i] = subgroupAdd(1u) << 24 | subgroupBallotExclusiveBitCount(odd) << 16
            | subgroupBallotFindMSB(odd) << 8 | subgroupInclusiveAdd(1u);
        """,
        size=202,
    )
    t = np.arange(202)
    seat, present = t % size, np.minimum(size, 202 - t // size * size)
    expected = present << 24 | seat // 2 << 16 | (present - 1) << 8 | seat + 1
    run = simulate(shader, groups=2, subgroup_size=size, y=output(404))
    assert list(run["y"]) == list(expected) * 2


@pytest.mark.parametrize("size", [4, 64])
def test_partitions_of_a_subgroup(size):
    shader = glsl(
        """
        if (t == 2) return;
        uvec4 part = subgroupPartitionNV(uvec2(t % 3, 7));
        y[4 * t] = part.x ^ part.y;
        y[4 * t + 1] = subgroupPartitionedAddNV(t, part);
        y[4 * t + 2] = subgroupPartitionedInclusiveMaxNV(t + 1, part);
        y[4 * t + 3] = subgroupPartitionedExclusiveAddNV(1u, part);
        """,
        extensions=["NV_shader_subgroup_partitioned"],
    )
    rows = simulate(shader, subgroup_size=size, y=output(256))["y"].reshape(64, 4)
    for t in set(range(64)) - {2}:
        part = [u for u in range(t % 3, 64, 3) if u // size == t // size and u != 2]
        ballot = sum(1 << u % size for u in part)
        assert list(rows[t]) == [ballot % 2**32 ^ ballot >> 32, sum(part), t + 1, part.index(t)]


def test_votes_of_a_quad():
    shader = glsl(
        "y[t] = uint(subgroupQuadAny(t == 5)) + 2 * uint(subgroupQuadAll(t > 5));",
        size=12,
        extensions=["EXT_shader_quad_control"],
    )
    assert list(simulate(shader, y=output(12))["y"]) == [0] * 4 + [1] * 4 + [2] * 4


def test_a_shuffle_from_beyond_the_subgroup_spoils_even_a_maximum():
    shader = glsl("y[t] = floatBitsToUint(max(1.0, subgroupShuffleXor(1.0, 16)));")
    assert (simulate(shader, subgroup_size=32, y=output(64, "float32"))["y"] == 1).all()
    assert np.isinf(simulate(shader, subgroup_size=16, y=output(64, "float32"))["y"]).all()


def test_invocations_take_turns_at_an_atomic():
    shader = glsl("y[i] = atomicAdd(x[i % 3], 2); atomicExchange(x[3], i);")
    run = simulate(shader, groups=2, x=state([0, 100, 200, 0]), y=output(128))
    assert list(run["y"]) == [100 * (i % 3) + i // 3 * 2 for i in range(128)]
    assert list(run["x"]) == [86, 186, 284, 127]


def test_saturating_dot_products():
    shader = glsl(
        """
        y[0] = dotPacked4x8AccSatEXT(x[0], x[0], 0xffff0000u);
        y[1] = dotPacked4x8AccSatEXT(int(x[0]), int(x[0]), 5);
        y[2] = dotPacked4x8AccSatEXT(int(x[0]), x[0], -0x7fffff00);
        """,
        extensions=["EXT_integer_dot_product"],
    )
    run = simulate(shader, x=uints(0xFFFF0002), y=output(3))
    assert list(run["y"]) == [0xFFFFFFFF, 11, 0x80000000]


def test_workgroup_blocks_share_their_memory():
    source = glsl(
        "words[t] = t; barrier(); y[t] = pairs[t / 2].y;",
        "shared A { uint words[64]; }; shared B { uvec2 pairs[32]; };",
        extensions=["EXT_shared_memory_block"],
    )
    module = source.with_suffix(".spv")
    programs.run("glslang", ["--target-env", "vulkan1.2", str(source), "-o", str(module)])
    run = simulate(module, y=output(64))
    assert run.outcome.faults == ()
    assert list(run["y"]) == [t | 1 for t in range(64)]


def test_half_precision_overflows_where_single_would_not():
    shader = glsl(
        "float16_t h = float16_t(x[0]); y[0] = uint(isinf(h * h)) + uint(h + 0.1hf == h);"
    )
    assert simulate(shader, x=uints(300), y=output(1))["y"][0] == 2


def test_undefined_arithmetic_never_raises():
    shader = glsl(
        """
        uint zero = x[0], lowest = x[1];
        y[t] = t / zero + t % zero + lowest / zero + (t << lowest) + uint(1.0 / zero)
            + uint(int(lowest) / int(zero - 1)) + bitfieldExtract(t, int(lowest), 99);
        """
    )
    assert simulate(shader, x=uints(0, 1 << 31), y=output(64)).outcome.finished


def test_a_fault_in_a_helper_is_one_fault_and_names_its_call():
    shader = wgsl(
        "y[t] = at(0) +\nat(t) +\nat(t + 1);", "fn at(k: u32) -> u32 { return x[k]; } // helper"
    )
    run = simulate(shader, x=uints(1), y=output(64))
    assert run.faults == ["out-of-bounds: helper"]
    line = shader.read_text().splitlines().index("at(t) +") + 1
    assert run.message.endswith(f"(called from {shader.name}:{line})")


def test_old_artifacts_are_let_go():
    simulator, first = Simulator(), build(Source(glsl("")), "sim")
    oldest = replace(first, key="oldest")
    job = Job((), (Launch("oldest", "main", (1, 1, 1), ()),))
    simulator.load(oldest)
    assert simulator.run(job).finished
    held, oldest = weakref.ref(oldest), None
    for number in range(300):
        simulator.load(replace(first, key=str(number)))
    gc.collect()
    assert held() is None
    with pytest.raises(ToolError, match="load it first"):
        simulator.run(job)
