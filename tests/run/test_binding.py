import numpy as np
import pytest

import shaderkit as sk
from support import ALL_BACKENDS, validate

everywhere = pytest.mark.parametrize("backend", ALL_BACKENDS)


@pytest.mark.parametrize(
    ("before", "message"),
    [
        ("del bind['n']", "bind lacks n. `main` uses x (storage []float32), y"),
        ("bind['z'] = x", "no resource 'z'"),
        ("bind['i'] = x", "no resource 'i'"),
        ("bind[0, 0] = x", "are one binding"),
        ("bind['n'] = -1", "n is -1, which the shader's uint32 cannot hold"),
        ("bind['n'] = 2**32", "uint32 cannot hold"),
        ("bind['n'] = 1.5", "uint32 cannot hold"),
        ("bind['n'] = {'n': 1}", "uint32 cannot hold"),
        ("bind['x'] = x.astype('float64')", "x is an array of float64, but the shader declares"),
        ("bind['x'] = np.arange(n)", "array of int64"),
        ("bind['x'] = x > 0", "array of bool"),
        ("bind['x'] = [1.0]", "needs a numpy array or a buffer"),
        ("case.dispatch(groups=1, bind=bind, constants={'TILE': 4})", "no constant 'TILE'"),
        ("case.dispatch(groups=1, bind=bind); x += 1", "changed between two passes"),
    ],
)
def test_a_wrong_binding_says_what_the_shader_declares(project, before, message):
    result = validate(project.kernel(before=before))
    assert result.status == "error"
    assert message in result.reason
    assert "double_spec.py:1" in result.reason


@everywhere
@pytest.mark.parametrize(
    "names", [("In", "result", "P"), ("values", "Out", "p"), ((0, 0), (1, 3), "p")]
)
def test_glsl_blocks_answer_to_each_of_their_names(project, backend, names):
    shader = project.write(
        "names.comp",
        """\
        #version 450
        layout(local_size_x = 1) in;
        layout(binding = 0) readonly buffer In { float values[]; };
        layout(binding = 2) readonly buffer Unused { float unused[]; };
        layout(set = 1, binding = 3) writeonly buffer Out { float data[]; } result;
        layout(push_constant) uniform P { float factor; mat2 turn; } p;
        void main() { result.data[0] = values[1] * p.factor + p.turn[1][0]; }
        """,
    )
    given = (np.float32([1, 2]), np.zeros(1, "f4"), {"factor": 10, "turn": [[1, 2], [3, 4]]})
    out = sk.run_kernel(
        shader, groups=1, bind=dict(zip(names, given, strict=True)), backend=backend
    )
    assert out[names[1]].tolist() == [23]
    assert given[1].tolist() == [0]


@everywhere
def test_padding_is_zero_and_guard_bands_are_not_counted(project, backend):
    shader = project.write(
        "length.wgsl",
        """\
        @group(0) @binding(0) var<storage, read> x: array<vec4<u32>>;
        @group(0) @binding(1) var<storage, read_write> y: array<u32>;
        @compute @workgroup_size(1)
        fn main() { y[0] = arrayLength(&x); y[1] = arrayLength(&y); y[2] = x[1].x; y[3] = x[1].w; }
        """,
    )
    bind = {"x": np.full(17, 9, np.uint8), "y": np.ones(5, np.uint32)}
    assert sk.run_kernel(shader, groups=1, bind=bind, backend=backend)["y"].tolist() == [
        2,
        5,
        9,
        0,
        1,
    ]


@everywhere
def test_passes_see_each_other_and_snapshots_keep_the_past(project, backend):
    project.write(
        "add.wgsl",
        """\
        override STEP: u32 = 1u;
        @group(0) @binding(0) var<storage, read_write> count: array<u32>;
        @compute @workgroup_size(1) fn main() { count[0] += STEP; }
        """,
    )
    project.write(
        "twice.comp",
        """\
        #version 450
        layout(local_size_x = 1) in;
        layout(binding = 0) buffer Count { uint count[]; };
        void main() { count[0] *= 2u; }
        """,
    )
    spec = project.write(
        "chain_spec.py",
        """\
        import numpy as np
        import shaderkit as sk

        @sk.kernel(["add.wgsl", "twice.comp"])
        def chain(case):
            count = case.state(np.uint32([1]))
            case.dispatch("add.wgsl:main", groups=1, bind={"count": count}, constants={"STEP": 4})
            middle = case.snapshot(count)
            case.dispatch("twice.comp:main", groups=1, bind={"count": count})
            case.dispatch("add.wgsl:main", groups=1, bind={"count": count})
            case.expect((middle, count), lambda: ([5], [11]))
            case.expect(count, lambda before: before * 2 + 1, middle)
        """,
    )
    assert validate(spec, backend, cases=2).status == "pass"


@everywhere
def test_empty_arrays_and_no_groups_run(project, backend):
    result = validate(project.kernel(shapes='{"n": sk.dim(0, 2)}'), backend, cases=6)
    assert (result.status, result.cases) == ("pass", 6)


def test_a_name_that_a_define_switched_off_may_stay_bound(project):
    spec = project.kernel(before="bind['bias'] = x")
    shader = spec.with_name("double.wgsl")
    optional = "#ifdef BIAS\n@group(0) @binding(3) var<storage> bias: array<f32>;\n#endif\n"
    shader.write_text(optional + shader.read_text())
    assert validate(spec, cases=2).status == "pass"


@pytest.mark.parametrize(
    ("backend", "status"), [("vulkan", "pass"), ("sim", "pass"), ("dawn", "skip")]
)
def test_one_state_at_two_bindings_runs_where_the_api_allows_it(project, backend, status):
    spec = project.kernel(before="y = bind['x'] = bind['y'] = case.state(x)")
    spec.write_text(spec.read_text().replace("case.output((n,))", "None"))
    assert validate(spec, backend, cases=3).status == status
