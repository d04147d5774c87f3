// Reads so many vectors and writes so many, and does nothing else.
struct Counts {
    reads: u32,
    writes: u32,
}

@group(0) @binding(0) var<storage, read> source: array<vec4<u32>>;
@group(0) @binding(1) var<storage, read_write> destination: array<vec4<u32>>;
@group(0) @binding(2) var<uniform> counts: Counts;

// Past the end, an invocation reads the last vector again, which costs no traffic.
fn load(index: u32) -> vec4<u32> {
    return source[min(index, counts.reads - 1u)];
}

fn store(index: u32, value: vec4<u32>) {
    if (index < counts.writes) {
        destination[index] = value + index;
    }
}

@compute @workgroup_size(256)
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) local: u32,
) {
    let index = (group.y * groups.x + group.x) * 512u + local;
    let a = load(index);
    let b = load(index + 256u);
    store(index, a);
    store(index + 256u, b);
    // All but never true, yet it keeps the compiler from dropping a load.
    if (all((a + b) == vec4(counts.reads))) {
        destination[0] = a;
    }
}
