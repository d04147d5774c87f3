"""Valid Slang for which Slang itself writes wrong or invalid SPIR-V."""

import numpy as np

from shaderkit.compile import build
from shaderkit.spirv import binary

HEAD = '[shader("compute")] [numthreads(1, 1, 1)]'


def test_abs_of_unsigned_and_mad_of_integers(write, run):
    text = f"""
        RWStructuredBuffer<uint> o;
        {HEAD} void main() {{
            o[2] = uint(mad(int2(o[0]), int2(o[1]), int2(5)).y);
            o[3] = uint(abs(int(o[0])));
            o[1] = abs(o[0]);
        }}
    """
    after = run(write("kernel.slang", text), {"o": np.int32([-3, 7, 0, 0])})
    assert after["o"].tolist() == [-3, -3, -16, 3]


def test_inout_into_group_shared_memory(write, run):
    text = f"""
        RWStructuredBuffer<uint> o;
        groupshared uint tile[2];
        void bump(inout uint cell) {{ cell += 2; }}
        {HEAD} void main() {{ tile[o[0]] = 5; bump(tile[o[0]]); o[0] = tile[1]; }}
    """
    assert run(write("kernel.slang", text), {"o": np.uint32([1])})["o"].tolist() == [7]


def test_a_local_array_of_buffers(write, run):
    text = f"""
        RWStructuredBuffer<uint> a, b, unused;
        void copy(RWStructuredBuffer<uint> pair[2]) {{ pair[1][0] = pair[0][0] + 1; }}
        {HEAD} void main() {{
            RWStructuredBuffer<uint> pair[2];
            pair[0] = b;
            pair[1] = a;
            copy(pair);
        }}
    """
    bind = {"a": np.uint32([0]), "b": np.uint32([4]), "unused": np.uint32([0])}
    assert run(write("kernel.slang", text), bind)["a"].tolist() == [5]


def test_a_barrier_after_switches_with_one_way_through(write, run):
    text = f"""
        RWStructuredBuffer<uint> o;
        {HEAD} void main() {{
            uint n = 5;
            switch (o[0]) {{ default:
                switch (o[1]) {{ default:
                    switch (o[2]) {{ case 0: ++n; case 4: {{}} }}
                }}
            }}
            GroupMemoryBarrierWithGroupSync();
            o[0] = n;
        }}
    """
    assert run(write("kernel.slang", text), {"o": np.uint32([1, 2, 0])})["o"].tolist() == [6, 2, 0]


def test_byte_addresses_of_three_lanes(write, run):
    text = f"""
        RWByteAddressBuffer o;
        ByteAddressBuffer b[2];
        StructuredBuffer<uint3> padded;
        struct S {{ float x; uint2 y; }};
        {HEAD} void main(uniform ByteAddressBuffer c) {{
            o.Store3(12, b[1].Load3(24) + c.Load3(12));
            o.Store(0, b[0].Load3Aligned(b[0].Load(48)).z);
            o.Store2(4, uint2(b[0].Load<S[2]>(24)[1].y.x, padded[1].x));
        }}
    """
    words = np.arange(16, dtype=np.uint32)
    bind = {"o": np.zeros(6, np.uint32), "b": [words, words + 20], "c": words, "padded": words}
    assert run(write("kernel.slang", text), bind)["o"].tolist() == [5, 10, 4, 29, 31, 33]


def test_a_buffers_atomics_stay_atomic_in_vulkan_1_1(write, run):
    text = f"""
        RWByteAddressBuffer o;
        RWStructuredBuffer<Atomic<uint>> flags;
        {HEAD} void main() {{
            uint old;
            o.InterlockedExchange(0, flags[0].load(), old);
            flags[0].store(old);
            o.Store2(4, select(old > 0, uint2(old, 1), uint2(0)));
        }}
    """
    source = write("kernel.slang", text)
    after = run(source, {"o": np.uint32([3, 0, 0]), "flags": np.uint32([7])})
    assert (after["o"].tolist(), after["flags"].tolist()) == ([7, 3, 1], [3])
    module = binary.read(build(source, "spirv").files[".spv"])
    atomics = [inst.op for inst in module.instructions() if inst.op.startswith("Atomic")]
    assert (module.version, atomics) == ((1, 3), ["AtomicLoad", "AtomicExchange", "AtomicStore"])


def test_hlsl_copies_a_static_for_inout_but_not_for_a_method(write, run):
    text = f"""
        RWStructuredBuffer<uint> o;
        struct S {{ uint n; [mutating] void bump() {{ n += 2; o[2] = seen(); }} }};
        static S s;
        uint seen() {{ return s.n; }}
        void add(inout uint x) {{ x += 5; o[0] = seen(); }}
        {HEAD} void main() {{ s.n = o[0]; add(s.n); o[1] = s.n; s.bump(); }}
    """
    after = run(write("kernel.hlsl", text), {"o": np.uint32([1, 0, 0])})
    assert after["o"].tolist() == [1, 6, 8]


def test_hlsl_atomics_on_bytes_take_the_sign_of_their_value(write, run):
    text = f"""
        RWByteAddressBuffer o;
        {HEAD} void main() {{
            int n = o.Load(0), old;
            o.InterlockedMax(4, n); o.InterlockedMax(8, uint(n));
            o.InterlockedMin(12, int(5), old);
            o.InterlockedMin(0, 5);
            o.InterlockedMin(16, old);
        }}
    """
    after = run(write("kernel.hlsl", text), {"o": np.int32([-3, 1, 1, -2, 1])})
    assert after["o"].tolist() == [5, 1, -3, -2, -2]
