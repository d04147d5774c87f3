import struct

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from shaderkit.compile import build
from shaderkit.errors import CompileError
from shaderkit.model.source import Source
from shaderkit.spirv import binary
from shaderkit.spirv.module import Block, Function, Id, Instruction, Location, Module

PROPERTY = settings(max_examples=200, deadline=None, database=None)
SHADER = """#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_shader_subgroup_arithmetic : require
layout(constant_id = 0) const int N = 2;
layout(local_size_x_id = 1) in;
layout(binding = 0) buffer Y { double y[N + 1]; int64_t k; };
void main() {
    for (int i = 0; i < gl_WorkGroupSize.x; i++) {
        switch (i) { case -1: y[0] = sqrt(2.5lf); break;
            default: k = subgroupAdd(i) - 5000000000l; }
    }
}"""


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    path = tmp_path_factory.mktemp("spirv") / "sample.comp"
    path.write_text(SHADER)
    return build(Source(path), "spirv").files[".spv"]


def contents(module):
    return [(i.op, i.type, i.id, [(type(a), a) for a in i.args]) for i in module.instructions()]


def test_a_module_comes_back_byte_for_byte_from_either_byte_order(sample):
    words = struct.unpack(f"<{len(sample) // 4}I", sample)
    assert binary.write(binary.read(sample)) == sample
    assert binary.write(binary.read(struct.pack(f">{len(words)}I", *words))) == sample


ids = st.integers(1, 999).map(Id)
words = st.integers(0, 2**32 - 1)
texts = st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"]), max_size=9)
locations = st.builds(Location, texts, words)


def instruction(op, *args, result=False):
    results = {"type": ids, "id": ids} if result else {}
    return st.builds(
        Instruction, st.just(op), st.tuples(*args).map(list), location=locations, **results
    )


statements = st.one_of(
    instruction("IAdd", ids, ids, result=True),
    instruction("CompositeExtract", ids, words, words, result=True),
    instruction("Variable", st.sampled_from(["Function", "Private"]), ids, result=True),
    instruction("Store", ids, ids, st.just(2), words),
    instruction("Switch", ids, ids, words, ids, words, ids),
    instruction("Unknown65000", words),
)
blocks = st.builds(Block, ids, st.lists(statements, max_size=4))
functions = st.builds(
    Function,
    instruction("Function", words, ids, result=True),
    st.just([]),
    st.lists(blocks, max_size=3),
)
modules = st.builds(
    Module,
    bound=st.just(1000),
    names=st.lists(instruction("Name", ids, texts) | instruction("MemberName", ids, words, texts)),
    entry_points=st.lists(
        instruction("EntryPoint", st.just("GLCompute"), ids, texts, ids), max_size=2
    ),
    decorations=st.lists(
        instruction("Decorate", ids, st.just("BuiltIn"), st.just("WorkgroupId")), max_size=2
    ),
    functions=st.lists(functions, max_size=2),
)


@seed(1)
@PROPERTY
@given(modules)
def test_what_is_written_is_read_back_with_its_lines(module):
    assert contents(binary.read(binary.write(module))) == contents(module)
    again = binary.read(binary.write(module, lines=True))
    for before, after in zip(module.functions, again.functions, strict=True):
        assert [i.location for i in after.instructions()] == [
            i.location for i in before.instructions()
        ]


@seed(2)
@PROPERTY
@given(
    st.lists(st.tuples(st.integers(0, 9999), st.integers(0, 255)), max_size=6), st.integers(0, 40)
)
def test_a_damaged_module_is_refused_or_survives_a_round_trip(sample, changes, cut):
    data = bytearray(sample)
    for position, byte in changes:
        data[position % len(data)] = byte
    try:
        module = binary.read(bytes(data[: len(data) - (cut if cut > 30 else 0)]))
    except CompileError as error:
        assert error.message.startswith("not a valid SPIR-V module")
    else:
        assert contents(binary.read(binary.write(module))) == contents(module)


def test_operands_of_extensions_are_told_from_ids():
    """Pruning follows ids, so a callback that is read as a number would lose its function."""
    load = [Id(3), Id(4), Id(5), 2, 16, 3, Id(6), Id(7)]  # aligned; a view and a decode function
    module = Module(
        bound=9,
        capabilities=[Instruction("Capability", ["CooperativeMatrixReductionsNV"])],
        memory_model=[Instruction("MemoryModel", ["PhysicalStorageBuffer64", "Vulkan"])],
        execution_modes=[Instruction("ExecutionMode", [Id(8), "DenormPreserve", 16])],
        globals=[
            Instruction("TypeFloat", [16, "BFloat16KHR"], id=Id(1)),
            Instruction("CooperativeMatrixLoadTensorNV", load, Id(1), Id(2)),
        ],
    )
    assert contents(binary.read(binary.write(module))) == contents(module)
