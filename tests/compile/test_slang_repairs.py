"""Valid Slang for which Slang itself writes wrong or invalid SPIR-V."""

import numpy as np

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
