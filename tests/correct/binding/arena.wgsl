// Collects the indices of the odd inputs, then sums each with a second, indirect pass.
@group(0) @binding(0) var<storage, read> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> odd: array<u32>;
@group(0) @binding(2) var<storage, read_write> counts: array<u32, 3>;
@group(0) @binding(3) var<storage, read_write> y: array<u32>;
@group(0) @binding(4) var<uniform> pitch: u32;

@compute @workgroup_size(1)
fn collect() {
    var found = 0u;
    for (var i = 0u; i < arrayLength(&x); i++) {
        if (x[i] % 2u == 1u) {
            odd[found] = i;
            found++;
        }
    }
    counts = array(found, 1u, 1u);
}

@compute @workgroup_size(2)
fn spread(@builtin(workgroup_id) group: vec3<u32>, @builtin(num_workgroups) groups: vec3<u32>,
          @builtin(local_invocation_index) t: u32) {
    y[group.x * pitch + t] = x[odd[group.x]] + t * groups.x;
    if (group.x == 0u && t == 0u) { counts[1] = 7u; }
}
