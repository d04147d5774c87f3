@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

var<workgroup> tile: array<array<f32, 16>, 16>;

// Three workgroups, each of a whole subgroup and half of one.
@compute @workgroup_size(16, 3)
fn main(@builtin(local_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u) {
    tile[id.y][id.x] = x[id.y * 1024u + id.x];  // executions=6 active=3/4 banks=1 sectors=1
    let turned = tile[id.x][id.y];  // executions=6 active=3/4 banks=8
    let across = x[id.x * 1024u + id.y];  // active=3/4 sectors=6/32
    if (group.x == 1u) {  // executions=6 active=3/4
        y[id.y * 16u + id.x] = turned + across;  // executions=2 active=3/4 sectors=6/8
    }
}
