// Entry points for `check`. A line that should get a finding says so; no other line may get one.
enable subgroups;
struct Params { n: u32, m: u32, stride: u32, mode: u32, a_offset: u32, b_offset: u32 }
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<storage, read> ids: array<u32>;
@group(0) @binding(3) var<uniform> p: Params;
var<workgroup> tile: array<f32, 64>;
var<workgroup> wide: array<f32, 512>;
var<workgroup> few: array<f32, 2>;
var<workgroup> bins: array<u32, 16>;
var<workgroup> counts: array<atomic<u32>, 64>;
var<workgroup> one: f32;

@compute @workgroup_size(64)
fn second_trip(@builtin(local_invocation_index) t: u32) {
    var sum = 0.0;
    for (var k = 0u; k < p.n; k += 1024u) {
        tile[t] = x[k + t]; // race
        workgroupBarrier();
        sum += tile[63u - t];
    }
    y[t] = sum;
}

@compute @workgroup_size(64)
fn one_mode(@builtin(local_invocation_index) t: u32) {
    tile[t] = x[t]; // race
    if (p.mode != 5u) { workgroupBarrier(); }
    y[t] = tile[t ^ 1u];
}

@compute @workgroup_size(64)
fn reversed_row(@builtin(local_invocation_index) t: u32) {
    for (var i = t; i < p.n; i += 64u) { wide[i] = x[i]; } // race
    for (var i = t; i < p.n; i += 64u) {
        y[i] = wide[p.n - 1u - i];
    }
}

@compute @workgroup_size(64)
fn scan_in_place(@builtin(local_invocation_index) t: u32) {
    tile[t] = x[t];
    workgroupBarrier();
    for (var d = 1u; d < p.n; d *= 2u) {
        if (t >= d && t < p.n) { tile[t] += tile[t - d]; } // race
        workgroupBarrier();
    }
    y[t] = tile[t];
}

@compute @workgroup_size(64)
fn plain_histogram(@builtin(local_invocation_index) t: u32) {
    if (t < p.n) { bins[ids[t] & 15u] += 1u; } // race
    workgroupBarrier();
    y[t] = f32(bins[t & 15u]);
}

@compute @workgroup_size(64)
fn cleared_too_late(@builtin(local_invocation_index) t: u32) {
    atomicStore(&counts[t], 0u); // race
    atomicAdd(&counts[ids[t]], 1u);
    workgroupBarrier();
    y[t] = f32(atomicLoad(&counts[t]));
}

@compute @workgroup_size(64)
fn beside_a_lookup(@builtin(local_invocation_index) t: u32) {
    tile[t] = x[t]; // race
    y[t] = tile[63u - t] + few[ids[t]];
}

@compute @workgroup_size(64)
fn everyone_writes(@builtin(local_invocation_index) t: u32) {
    if (t < p.n) { one = x[t]; } // race
    workgroupBarrier();
    y[t] = one;
}

@compute @workgroup_size(64)
fn halo(@builtin(local_invocation_index) t: u32, @builtin(global_invocation_id) id: vec3u) {
    if (id.x < p.n) { tile[t + 1u] = x[id.x]; } // out-of-bounds
    workgroupBarrier();
    y[id.x] = tile[t];
}

@compute @workgroup_size(64)
fn private_overrun(@builtin(local_invocation_index) t: u32) {
    var kept: array<f32, 4>;
    for (var i = 0u; i <= 4u; i++) { kept[i] = x[t * p.n + i]; } // out-of-bounds
    y[t] = kept[t & 3u];
}

@compute @workgroup_size(64)
fn slots_for_32(@builtin(local_invocation_index) t: u32, @builtin(subgroup_size) size: u32) {
    let sum = subgroupAdd(x[t]);
    if (t % size == 0u) { few[t / size] = sum; } // out-of-bounds
    workgroupBarrier();
    y[t] = few[0] + few[1];
}

@compute @workgroup_size(64)
fn scan_for_32(@builtin(local_invocation_index) t: u32) {
    let sum = subgroupInclusiveAdd(x[t]); // mismatch
    if (t == 31u) { one = sum; }
    workgroupBarrier();
    y[t] = sum + select(0.0, one, t >= 32u);
}

@compute @workgroup_size(32)
fn row_for_32(@builtin(local_invocation_index) t: u32, @builtin(workgroup_id) g: vec3u) {
    var sum = 0.0;
    for (var i = t; i < p.n; i += 32u) { sum += x[g.x * p.n + i]; }
    sum = subgroupAdd(sum); // mismatch
    if (t == 0u) { y[g.x] = sum; }
}

@compute @workgroup_size(64)
fn row_for_each_32(@builtin(local_invocation_index) t: u32, @builtin(subgroup_invocation_id) lane: u32) {
    var sum = 0.0;
    for (var i = lane; i < p.n; i += 32u) { sum += x[t / 32u * p.n + i]; }
    sum = subgroupAdd(sum); // mismatch
    if (lane == 0u) { y[t / 32u] = sum; }
}

@compute @workgroup_size(64)
fn sum_of_each_subgroup(@builtin(global_invocation_id) id: vec3u) {
    let sum = subgroupAdd(x[id.x]);
    if (id.x < p.n) { y[id.x] = sum; }
}

@compute @workgroup_size(64)
fn never_ends(@builtin(local_invocation_index) t: u32) {
    for (var span = 32u; span >= 0u; span /= 2u) { y[t] += 1.0; } // timeout
}

@compute @workgroup_size(64)
fn padded_reduction(@builtin(local_invocation_index) t: u32) {
    tile[t] = select(0.0, x[t], t < p.n); // race
    for (var span = 32u; span > 0u; span /= 2u) {
        if (t < span) { tile[t] += tile[t + span]; }
        workgroupBarrier();
    }
    y[t] = tile[0];
}

@compute @workgroup_size(64)
fn first_ticket(@builtin(local_invocation_index) t: u32) {
    if (t == 0u) { bins[0] = atomicAdd(&counts[0], 1u); } // race
    y[bins[0] * 64u + t] = 1.0;
}

@compute @workgroup_size(64)
fn cleared_while_summed(@builtin(local_invocation_index) t: u32) {
    tile[t] = x[t];
    workgroupBarrier();
    if (t == 0u) { tile[63] += tile[31]; } // race
    if (t == 63u) { tile[63] = 0.0; }
    workgroupBarrier();
    y[t] = tile[t];
}

@compute @workgroup_size(16)
fn compare_and_swap(@builtin(local_invocation_index) t: u32) {
    bins[t] = ids[t];
    workgroupBarrier();
    for (var span = 8u; span > 0u; span /= 2u) {
        let pair = vec2(bins[t], bins[t ^ span]);
        if ((t & span) == 0u && pair.x < pair.y) {
            bins[t] = pair.y; bins[t ^ span] = pair.x; // race
        }
    }
    workgroupBarrier();
    y[t] = f32(bins[t]);
}

@compute @workgroup_size(64)
fn global_for_local(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) g: vec3u) {
    tile[id.x] = x[id.x]; // out-of-bounds
    workgroupBarrier();
    y[g.x] = tile[63];
}

@compute @workgroup_size(64)
fn offset_of_the_tile(@builtin(local_invocation_index) t: u32) {
    for (var k = 0u; k < p.n; k += 64u) {
        tile[t] = x[k + t];
        workgroupBarrier();
        y[t] += tile[k + 63u - t]; // out-of-bounds
        workgroupBarrier();
    }
}

@compute @workgroup_size(64)
fn digit_counts(@builtin(local_invocation_index) t: u32) {
    atomicStore(&counts[t], 0u); // race
    if (t < p.n) { atomicAdd(&counts[(ids[t] >> p.m) & 63u], 1u); }
    workgroupBarrier();
    y[t] = f32(atomicLoad(&counts[t]));
}

@compute @workgroup_size(64)
fn plain_append(@builtin(local_invocation_index) t: u32) {
    if (ids[t] != 0u) { tile[bins[0]] = x[t]; bins[0]++; } // race
    workgroupBarrier();
    y[t] = tile[t];
}

@compute @workgroup_size(64)
fn long_trips(@builtin(local_invocation_index) t: u32) {
    for (var k = 0u; k < p.n; k += 64u) {
        tile[t] = x[k + t]; // race
        workgroupBarrier();
        for (var j = 0u; j < min(64u, p.n - k); j++) {
            for (var d = 0u; d < 128u; d++) { y[t] += tile[j] * x[d]; }
        }
    }
}

@compute @workgroup_size(64)
fn length_from_the_host(@builtin(local_invocation_index) t: u32) {
    tile[t] = x[t]; // race
    for (var span = p.n / 2u; span > 0u; span /= 2u) {
        if (t < span) { tile[t] += tile[t + span]; }
        workgroupBarrier();
    }
    y[t] = tile[0];
}

@compute @workgroup_size(64)
fn behind_a_flag(@builtin(local_invocation_index) t: u32) {
    tile[t] = x[t]; // race
    y[t] = tile[select(t, 63u - t, p.mode != 0u)];
}

@compute @workgroup_size(64)
fn count_on_two_lines(@builtin(local_invocation_index) t: u32) {
    let bin = ids[t] & 15u;
    let before = bins[bin]; // race
    bins[bin] = before + 1u;
    workgroupBarrier();
    y[t] = f32(bins[t & 15u]);
}

@compute @workgroup_size(32)
fn bins_of_its_own(@builtin(local_invocation_index) t: u32) {
    for (var i = t; i < p.n; i += 32u) { wide[t * p.stride + ids[i]] += 1.0; }
    workgroupBarrier();
    y[t] = wide[t];
}

@compute @workgroup_size(64)
fn a_workgroup_for_each_row(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) t: u32) {
    tile[id.x] = x[id.y * 64u + id.x];
    workgroupBarrier();
    if (t == 0u) { y[id.y] = tile[63]; }
}

@compute @workgroup_size(128)
fn capped_global_id(@builtin(global_invocation_id) id: vec3u) {
    if (id.x < p.n) { tile[id.x] = x[id.x]; }
    workgroupBarrier();
    y[id.x] = tile[0];
}

@compute @workgroup_size(64)
fn regions_by_offsets(@builtin(local_invocation_index) t: u32) {
    wide[p.a_offset + t] = x[t];
    wide[p.b_offset + 63u - t] = y[t];
    workgroupBarrier();
    y[t] = wide[p.a_offset + t] + wide[p.b_offset + t];
}

@compute @workgroup_size(64)
fn one_workgroup(@builtin(global_invocation_id) id: vec3u) {
    tile[id.x] = x[id.x];
    workgroupBarrier();
    y[id.x] = tile[63u - id.x];
}

@compute @workgroup_size(64)
fn rewritten_alike(@builtin(local_invocation_index) t: u32) {
    tile[t] = x[t];
    workgroupBarrier();
    if (t == 0u) { tile[1] = x[1]; }
    y[t] = tile[1];
}

@compute @workgroup_size(64)
fn capped_rows(@builtin(local_invocation_index) t: u32) {
    for (var d = 0u; d < p.n; d++) { wide[t * 4u + d] = x[t * p.n + d]; }
    workgroupBarrier();
    y[t] = wide[(t ^ 1u) * 4u];
}

@compute @workgroup_size(64)
fn host_stride(@builtin(local_invocation_index) t: u32) {
    tile[(t / 20u) * p.stride + t % 20u] = x[t];
    workgroupBarrier();
    y[t] = tile[t];
}

@compute @workgroup_size(64)
fn permutation(@builtin(local_invocation_index) t: u32) {
    tile[ids[t]] = x[t]; workgroupBarrier(); y[t] = tile[t];
}

@compute @workgroup_size(64)
fn permuted_update(@builtin(local_invocation_index) t: u32) {
    let slot = subgroupShuffleXor(ids[t], 1u);
    tile[slot] += x[t];
    workgroupBarrier();
    y[t] = tile[t];
}

@compute @workgroup_size(64)
fn one_hot(@builtin(local_invocation_index) t: u32) {
    if (ids[t] != 0u) { one = x[t]; }
    workgroupBarrier();
    y[t] = one;
}

@compute @workgroup_size(64)
fn unique_key(@builtin(local_invocation_index) t: u32) {
    if (ids[t] == p.m) { one = x[t]; }
    workgroupBarrier();
    y[t] = one;
}

@compute @workgroup_size(64)
fn same_value(@builtin(local_invocation_index) t: u32) {
    one = x[p.n];
    workgroupBarrier();
    y[t] = one;
}

@compute @workgroup_size(64)
fn dropped_overrun(@builtin(local_invocation_index) t: u32) {
    tile[t] = x[t];
    workgroupBarrier();
    y[t] = select(0.0, tile[t - 1u], t > 0u);
}

@compute @workgroup_size(64)
fn dropped_race(@builtin(local_invocation_index) t: u32) {
    tile[t] = x[t];
    workgroupBarrier();
    for (var span = 32u; span > 0u; span /= 2u) {
        let other = tile[(t + span) % 64u];
        if (t < span) { tile[t] += other; }
        workgroupBarrier();
    }
    y[t] = tile[0];
}

@compute @workgroup_size(64)
fn barrier_in_every_block(@builtin(local_invocation_index) t: u32) {
    tile[t] = x[t];
    for (var block = 0u; block < p.n / 256u; block++) {
        y[block * 64u + t] = 1.0;
        workgroupBarrier();
    }
    y[t] = tile[63u - t];
}

@compute @workgroup_size(64)
fn compaction(@builtin(local_invocation_index) t: u32) {
    if (x[t] > 0.0) { bins[atomicAdd(&counts[0], 1u)] = t; }
    workgroupBarrier();
    y[t] = f32(bins[t & 15u]);
}

@compute @workgroup_size(64)
fn rows_by_offsets(@builtin(local_invocation_index) t: u32, @builtin(workgroup_id) g: vec3u) {
    let count = ids[g.x + 1u] - ids[g.x];
    for (var i = t; i < count; i += 64u) { wide[i] = x[ids[g.x] + i]; }
    workgroupBarrier();
    if (t < arrayLength(&y)) { y[t] = wide[t]; }
}

@compute @workgroup_size(256)
fn two_levels(
    @builtin(local_invocation_index) t: u32,
    @builtin(subgroup_invocation_id) lane: u32,
    @builtin(subgroup_size) size: u32,
) {
    let sum = subgroupAdd(x[t]); // mismatch
    if (lane == 0u) { tile[t / size] = sum; }
    workgroupBarrier();
    let total = subgroupAdd(select(0.0, tile[lane % 64u], lane < 256u / size));
    if (t == 0u) { y[0] = total; }
}

@compute @workgroup_size(256)
fn two_levels_for_any_size(
    @builtin(local_invocation_index) t: u32,
    @builtin(subgroup_invocation_id) lane: u32,
    @builtin(subgroup_size) size: u32,
) {
    let sum = subgroupAdd(x[t]);
    if (lane == 0u) { tile[t / size] = sum; }
    workgroupBarrier();
    var part = 0.0;
    for (var i = lane; i < 256u / size; i += size) { part += tile[i]; }
    let total = subgroupAdd(part);
    if (t == 0u) { y[0] = total; }
}
