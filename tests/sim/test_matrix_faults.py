"""What the simulator reports about cooperative matrices, and what it lets pass."""

import numpy as np
import pytest

from sim.harness import output, simulate, state
from sim.matrices import buffers, matrices, needs_matrices

pytestmark = needs_matrices


def run(body, *, size=32, subgroup_size=32, groups=1, declarations=""):
    """`m` holds the start of `a`, and `c` starts as zeros. `keep(m)` stores to it."""
    shader = matrices(
        f"C(float) m; coopMatLoad(m, a, 0, 16, ROWS);\n{body}",
        f"""
        {buffers(a="float", c="float")}
        shared float tile[512];
        #define keep(m) coopMatStore(m, c, 256 * s, 16, ROWS)
        {declarations}
        """,
        size=size,
    )
    a, c = np.arange(1024, dtype="float32"), state(np.zeros(1024), "float32")
    return simulate(shader, subgroup_size=subgroup_size, groups=groups, a=a, c=c, y=output(64))


STORE = "coopMatStore(m, tile, 0, 16, ROWS); // store"
FILL = "for (uint k = t; k < 256; k += 32) tile[k] = 1; // fill"
LOAD = "coopMatLoad(m, tile, 0, 16, ROWS); // load"
READ = "c[512 + t] = tile[t]; // read"
SETTLED = f"{FILL}\nbarrier();"


@pytest.mark.parametrize(
    ("before", "first", "second", "race"),
    [
        ("", STORE, READ, "store read"),
        ("", STORE, LOAD, "store load"),
        ("", FILL, LOAD, "fill load"),
        (SETTLED, LOAD, "tile[t] = 2; // write", "load write"),
        (SETTLED, READ, STORE, "read store"),
        ("", STORE, "coopMatStore(-m, tile, 0, 16, ROWS); // again", "store again"),
    ],
)
def test_a_subgroup_needs_a_barrier_around_its_own_matrices(before, first, second, race):
    def faults(between):
        return run(f"{before}\n{first}\n{between}\n{second}\nkeep(m);").faults

    assert faults("") == faults("subgroupMemoryBarrierShared();") == [f"race: {race}"]
    assert faults("subgroupBarrier();") == faults("barrier();") == []


def test_no_invocation_can_count_on_having_stored_an_element():
    body = """
        coopMatStore(m, tile, 0, 16, ROWS); // store
        EACH(m) c[uint(m[e])] = tile[uint(m[e])]; // read
        """
    found = run(body)
    assert found.faults == ["race: store read"]
    assert found.message.startswith("subgroup 0 of workgroup 0 stores a matrix element to `tile[")


def test_a_subgroup_barrier_does_not_reach_another_subgroup():
    body = f"if (s == 0) {STORE}\nsubgroupBarrier();\n{LOAD}\nkeep(m);"
    assert run(body, size=64).faults == ["race: store load"]
    assert run(body, size=64, subgroup_size=64).faults == []


def test_a_tile_is_updated_in_place_by_one_subgroup():
    body = """
        coopMatLoad(m, c, 256 * OWN, 16, ROWS); // load
        coopMatStore(m + C(float)(1), c, 256 * OWN, 16, ROWS); // store
        """
    assert run(body.replace("OWN", "s"), size=64).faults == []
    assert run(body.replace("OWN", "0"), size=64).faults == ["race: load store"]


def test_stores_that_overlap():
    store = "coopMatStore(m * float({}), c, {}, {}, ROWS); // store"
    assert run(store.format("s", "0", 16), size=64).faults == ["race: store"]
    assert run(store.format("gl_WorkGroupID.x", "0", 16), groups=2).faults == ["race: store"]
    assert run(store.format(1, 0, 12)).faults == ["race: store"]
    assert run(store.format("s", "16 * s", 32), size=64).faults == []


def test_bounds_go_by_the_last_element():
    assert run("coopMatLoad(m, a, 768, 16, ROWS); keep(m);").faults == []
    found = run("coopMatLoad(m, a, 772, 16, ROWS); // load\nkeep(m);")
    assert found.faults == ["out-of-bounds: load"]
    assert "but `a` has 1024 elements" in found.message
    assert list(found["c"][250:256]) == [1022, 1023, 0, 0, 0, 0]
    found = run("coopMatStore(m, tile, 272 * s, 16, COLUMNS); // store", size=64, groups=3)
    assert found.faults == ["out-of-bounds: store"]
    assert found.outcome.faults[0].access == "write"
    assert run("coopMatLoad(m, a, 512, -16, ROWS); // load").faults == ["out-of-bounds: load"]


def test_a_matrix_stays_within_its_own_array():
    block = "struct S { float near[252]; float far[4]; }; shared S both;"
    found = run("coopMatStore(m, both.near, 0, 16, ROWS); // store", declarations=block)
    assert "but `both.near` has 252 elements" in found.message


def test_an_index_past_the_length():
    body = "m[4] = 0; // element\nkeep(m);"
    assert run(body, size=64).faults == []
    assert run(body, size=64, subgroup_size=64).faults == ["out-of-bounds: element"]


@pytest.mark.parametrize(
    ("access", "problem"),
    [
        ("coopMatLoad(m, a, 2 * s, 16, ROWS)", "`a[2]`, 8 bytes past an aligned address"),
        ("coopMatLoad(m, a, 0, 17, COLUMNS)", "with a stride of 68 bytes"),
        ("coopMatStore(m, tile, 1, 16, ROWS)", "must be multiples of 16 bytes"),
        ("coopMatStore(C(float)(0), c, 0, 0, ROWS)", "a stride of 0"),
    ],
)
def test_alignment(access, problem):
    found = run(f"{access}; // access", size=64)
    assert found.faults == ["out-of-bounds: access"]
    assert problem in found.message


def test_a_short_row_needs_only_its_own_alignment():
    body = "coopmat<float, gl_ScopeSubgroup, 16, 2, gl_MatrixUseA> n; coopMatLoad(n, a, 2, 18, {});"
    assert run(body.format("ROWS")).faults == []
    assert run(body.format("COLUMNS") + " // load").faults == ["out-of-bounds: load"]


@pytest.mark.parametrize(
    "operation",
    [
        "coopMatLoad(m, a, 4 * WHO, 16, ROWS)",
        "coopMatLoad(m, a, 0, 16 + 4 * WHO, ROWS)",
        "m = C(float)(WHO)",
        "m = m * float(WHO)",
    ],
)
def test_operands_must_be_uniform(operation):
    def faults(who):
        return run(f"{operation.replace('WHO', who)}; // here\nkeep(m);", size=64).faults

    assert faults("(t / 16)") == ["undefined: here"]
    assert faults("(t / 32)") == []


@pytest.mark.parametrize(
    "operation",
    [
        "keep(m)",
        "m = m + m",
        "m = coopMatMulAdd(A(half)(1), B(half)(1), m)",
        "C(half) h = C(half)(m)",
    ],
)
def test_all_of_a_subgroup_or_none(operation):
    body = f"if (t < LIMIT) {{ {operation}; // first\nm = -m; }}"
    assert run(body.replace("LIMIT", "32"), size=64).faults == []
    found = run(body.replace("LIMIT", "40"), size=64)
    assert found.faults == ["divergent-barrier: first"]
    assert "only 8 of the 32 invocations of subgroup 1" in found.message


def test_elements_may_be_set_where_invocations_diverge():
    found = run("EACH(m) if (m[e] >= 3) m[e] = 3; keep(m);")
    assert (found.faults, list(found["c"][:5])) == ([], [0, 1, 2, 3, 3])


def test_subgroups_must_be_full():
    found = run("keep(m);", size=48)
    assert [fault.kind for fault in found.outcome.faults] == ["limit"]
    assert "48, is no multiple of the subgroup size, 32" in found.message
    assert run("keep(m);", size=48, subgroup_size=16).faults == []


PRODUCT = """
    for (uint k = t; k < 16 * 12; k += 32) tile[k] = 1;
    barrier();
    A(float) left = A(float)(1); B(float) right = B(float)(1);
    coopMatLoad({}, tile, 0, 16, {}); // load
    m = C(float)(C(half)(coopMatMulAdd(left, right, m)));
    coopMatStore(m, tile, 256, 16, {});
    barrier();
    for (uint k = t; k < 16 * {}; k += 32) c[k] = tile[256 + k];
    """


@pytest.mark.parametrize(
    ("operand", "layout", "stored"), [("left", "ROWS", "ROWS"), ("right", "COLUMNS", "COLUMNS")]
)
def test_padding_that_is_never_stored_does_no_harm(operand, layout, stored):
    assert run(PRODUCT.format(operand, layout, stored, 12)).faults == []
    assert run(PRODUCT.format(operand, layout, stored, 13)).faults == ["uninitialized: load"]


@pytest.mark.parametrize("step", ["if (m[e] < 0) m[e] = 0;", "if (m[e] >= 0) m[e] = 1;"])
def test_padding_may_decide_what_its_own_element_becomes(step):
    body = PRODUCT.replace("coopMatStore", f"EACH(m) {step} coopMatStore")
    assert run(body.format("left", "ROWS", "ROWS", 12)).faults == []
    assert run(body.format("left", "ROWS", "ROWS", 13)).faults == ["uninitialized: load"]


@pytest.mark.parametrize("test", ["<", ">="])
def test_an_element_that_padding_decides_is_undefined_either_way(test):
    body = f"""
        C(float) padding; coopMatLoad(padding, tile, 0, 16, ROWS); // load
        EACH(m) if (padding[e] {test} 0) m[e] = 1;
        """
    assert run(body).faults == []
    assert run(body + "keep(m);").faults == ["uninitialized: load"]


def test_padding_along_the_sum_spoils_every_element():
    assert run(PRODUCT.format("left", "COLUMNS", "ROWS", 1)).faults == ["uninitialized: load"]


def test_an_integer_zero_cancels_padding():
    body = """
        for (uint k = t; k < 192; k += 32) open[k] = 1;
        for (uint k = t; k < 256; k += 32) cut[k] = int(k % 16 < {});
        barrier();
        A(int) left; B(int) right;
        coopMatLoad(left, cut, 0, 16, ROWS);
        coopMatLoad(right, open, 0, 16, ROWS); // load
        keep(C(float)(coopMatMulAdd(left, right, C(int)(0))));
        """
    shared = "shared int open[256], cut[256];"
    assert run(body.format(12), declarations=shared).faults == []
    assert run(body.format(13), declarations=shared).faults == ["uninitialized: load"]


@pytest.mark.parametrize(
    "body",
    [
        "C(float) sum;\nsum = coopMatMulAdd(A(half)(1), B(half)(1), sum); // read\nkeep(sum);",
        "C(float) sums[2]; sums[0] = m;\nm = sums[s]; // read\nkeep(m);",
        "C(float) part; for (int e = 0; e < 4; e++) part[e] = 1;\nkeep(part); // read",
        "C(float) sum; if (s == 0) sum = m;\nm = m + sum; // read\nkeep(m);",
    ],
)
def test_a_matrix_that_nothing_has_set(body):
    assert run(body, size=64).faults == ["uninitialized: read"]
    assert run(body, size=64, subgroup_size=64).faults == ["uninitialized: read"] * (
        "sum;\n" in body
    )


def test_results_that_are_undefined_for_one_element():
    found = run("keep(C(float)(C(int)(7) / C(int)(m))); // divide")
    assert found.faults == ["undefined: divide"]
    assert "divides 7 by zero" in found.message
    narrow = (
        "keep(C(float)(coopMatMulAdd(A(int8_t)(99), B(int8_t)({}), C(int16_t)(0), 16))); // add"
    )
    assert run(narrow.format(20)).faults == []
    assert run(narrow.format(21)).faults == ["undefined: add"]
