import numpy as np

import shaderkit as sk


def test_glsl_pins_fixed_loads_of_shared_memory_and_fences_its_barriers(project):
    shader = project.write(
        "pinned.wgsl",
        """\
        struct Pair { first: u32, both: vec2<f32> }
        const LAST = 3u;
        var<workgroup> row: array<f32, 4>;
        var<workgroup> pair: Pair;
        var<workgroup> lone: i32;
        @group(0) @binding(0) var<storage, read_write> y: array<f32>;

        @compute @workgroup_size(4)
        fn main(@builtin(local_invocation_index) me: u32) {
            row[me] = f32(me);
            if (me == 0u) { pair = Pair(10u, vec2(100.0, 200.0)); lone = 1000; }
            workgroupBarrier();
            let both = pair.both;
            y[me] = row[LAST] + f32(pair.first) + both.x + both.y + f32(lone) + row[3u - me];
        }
        """,
    )
    (code,) = sk.compile_source(shader, "glsl").values()
    assert code.count(b"gl_NumWorkGroups.x != 0u ? ") == 4  # not the load at `3u - me`
    assert b"#define sk_barrier() memoryBarrierShared(); barrier()" in code  # for Mesa 22
    assert b"    sk_barrier();" in code
    after = sk.run_kernel(shader, groups=1, bind={"y": np.zeros(4, "f4")}, backend="opengl")
    assert after["y"].tolist() == [1316, 1315, 1314, 1313]
