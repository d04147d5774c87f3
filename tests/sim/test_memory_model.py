"""What it takes to pass plain data from one workgroup to another."""

import pytest

from sim.harness import glsl, output, scratch, simulate, state, wgsl

FENCE = "memoryBarrierBuffer();"
ORDERS = [[], ["reversed-atomics", "reversed-workgroups"], ["shuffled-atomics"], ["late-workgroup"]]


def last_one_sums(qualifier, ticket, freedoms=(), pragma=""):
    shader = glsl(
        f"""
        parts[i] = i; // write
        {ticket}
        if (ticket == gl_NumWorkGroups.x - 1) {{
            y[t] = parts[(i + 64) % 320]; // read
            if (t == 0) done = 0;
        }}""",
        f"""{pragma}
        layout(binding = 2) {qualifier} buffer P {{ uint parts[]; }};
        layout(binding = 3) buffer D {{ uint done; }};
        shared uint ticket;""",
        extensions=["KHR_memory_scope_semantics"],
    )
    bind = {"parts": scratch(320), "done": state([0]), "y": output(64)}
    return simulate(shader, groups=5, freedoms=freedoms, **bind)


def draw(before=FENCE, by_drawer="", by_all=""):
    return f"""{before} barrier();
        if (t == 0) {{ ticket = atomicAdd(done, 1); {by_drawer} }}
        barrier(); {by_all}"""


@pytest.mark.parametrize("freedoms", ORDERS, ids=str)
@pytest.mark.parametrize("ticket", [draw(by_drawer=FENCE), draw(by_all=FENCE)])
def test_coherent_and_both_fences_suffice_in_any_order(ticket, freedoms):
    assert last_one_sums("coherent", ticket, freedoms).faults == []


def test_volatile_is_coherent():
    assert last_one_sums("volatile", draw(by_all=FENCE)).faults == []


@pytest.mark.parametrize(
    ("qualifier", "ticket", "cause"),
    [
        ("", draw(by_all=FENCE), "the buffer is not coherent"),
        ("coherent", draw("", by_all=FENCE), "the write may arrive after the atomic"),
        ("coherent", draw(), "after that atomic too"),
        ("coherent", draw(by_all="groupMemoryBarrier();"), "after that atomic too"),
    ],
)
def test_each_missing_part_is_named(qualifier, ticket, cause):
    run = last_one_sums(qualifier, ticket)
    assert run.faults == ["race: write read"]
    assert cause in run.message


@pytest.mark.parametrize(
    ("qualifier", "semantics", "faults"),
    [
        ("devicecoherent", "AcquireRelease", []),
        ("devicecoherent", "Release", ["race: write read"]),
        ("devicecoherent", "Acquire", ["race: write read"]),
        ("workgroupcoherent", "AcquireRelease", ["race: write read"]),
        ("", "AcquireRelease", ["race: write read"]),
    ],
)
def test_vulkans_memory_model(qualifier, semantics, faults):
    add = f"atomicAdd(done, 1, gl_ScopeDevice, gl_StorageSemanticsBuffer, gl_Semantics{semantics})"
    ticket = f"barrier(); if (t == 0) ticket = {add}; barrier();"
    run = last_one_sums(qualifier, ticket, pragma="#pragma use_vulkan_memory_model")
    assert run.faults == faults


@pytest.mark.parametrize(
    ("qualifier", "flags", "faults"),
    [
        ("nonprivate", ["Available", "Visible"], []),
        ("workgroupcoherent", ["Available", "Visible"], []),
        ("nonprivate", ["Available"], ["race: write read"]),
        ("nonprivate", ["Visible"], ["race: write read"]),
        ("", ["Available", "Visible"], ["race: write read"]),
    ],
)
def test_fences_may_make_non_private_accesses_available_and_visible(qualifier, flags, faults):
    semantics = " | gl_SemanticsMake".join(["gl_SemanticsAcquireRelease", *flags])
    scopes = "gl_ScopeWorkgroup, gl_ScopeDevice"
    fence = f"controlBarrier({scopes}, gl_StorageSemanticsBuffer, {semantics});"
    ticket = f"{fence} if (t == 0) ticket = atomicAdd(done, 1); barrier(); {fence}"
    run = last_one_sums(qualifier, ticket, pragma="#pragma use_vulkan_memory_model")
    assert run.faults == faults


def scoped(body, groups):
    declarations = """shared uint s;
        #define ADD(to, scope) atomicAdd(to, 1, gl_Scope##scope, 0, 0)
        #define LOAD(from, scope) atomicLoad(from, gl_Scope##scope, 0, 0)
        #define g gl_WorkGroupID.x"""
    shader = glsl(body, declarations, extensions=["KHR_memory_scope_semantics"])
    return simulate(shader, groups=groups, subgroup_size=32, x=state([0] * 4), y=state([0] * 192))


@pytest.mark.parametrize(
    ("body", "groups"),
    [
        ("ADD(x[0], Workgroup);", 2),
        ("y[i] = ADD(x[0], Workgroup);", 3),
        ("if (i == 70) ADD(x[0], Workgroup); else ADD(x[0], Device);", 2),
        ("if (i == 0) ADD(x[0], Device); while (LOAD(x[0], Workgroup) == 0);", 2),
        ("if (t == 0) s = 0; barrier(); ADD(s, Subgroup);", 1),
    ],
)
def test_an_atomic_races_with_those_outside_its_scope(body, groups):
    faults = scoped(body, groups).outcome.faults
    assert {(each.kind, "whose scope leaves out" in each.message) for each in faults} == {
        ("race", True)
    }


@pytest.mark.parametrize(
    "body",
    [
        "ADD(x[g], Workgroup); y[i] = LOAD(x[3], Workgroup);",
        "if (t == 0) s = 0; barrier(); if (t < 32) ADD(s, Subgroup); barrier(); ADD(s, Workgroup);",
        f"""ADD(x[g], Workgroup); {FENCE} barrier();
        if (t == 0 && ADD(x[3], Device) == 2) {{ {FENCE} y[0] = LOAD(x[(g + 1) % 3], Device); }}""",
    ],
)
def test_a_narrow_scope_suffices_within_it_or_with_fences(body):
    assert scoped(body, 3).faults == []


def test_no_barrier_of_wgsl_reaches_another_workgroup():
    body = """
        x[i] = 1; // write
        storageBarrier();
        let ticket = atomicAdd(&done, 1u);
        storageBarrier();
        if ticket == 1 { y[0] = x[0] + x[1]; } // read"""
    shader = wgsl(body, "@group(0) @binding(2) var<storage, read_write> done: atomic<u32>;", size=1)
    run = simulate(shader, groups=2, x=scratch(2), y=output(1), done=state([0]))
    assert run.faults == ["race: write read"]
    assert "in WGSL no barrier reaches past the workgroup" in run.message
