enable subgroups;

@group(0) @binding(0) var<storage, read_write> number: array<u32>;

@compute @workgroup_size(128)
fn main(@builtin(local_invocation_index) index: u32, @builtin(subgroup_size) size: u32) {
    if (index == 0u) {
        number[0] = size;
    }
}
