// A bitonic sort. LANES adjacent threads sort 16 · LANES values, and each keeps 16 in registers as
// the columns of a matrix. The includer defines LANES and THREADS, both powers of two.

// [column][thread]. After `sort`, it holds the sorted values.
var<workgroup> exchanged: array<vec4f, 4u * THREADS>;

// Orders columns 0 and 1, and columns 2 and 3, in every row.
fn order_near(m: mat4x4f) -> mat4x4f {
    return mat4x4f(min(m[0], m[1]), max(m[0], m[1]), min(m[2], m[3]), max(m[2], m[3]));
}

// Sorts each row, if it is bitonic.
fn merge_rows(m: mat4x4f) -> mat4x4f {
    return order_near(mat4x4f(min(m[0], m[2]), min(m[1], m[3]), max(m[0], m[2]), max(m[1], m[3])));
}

fn merge_columns(m: mat4x4f) -> mat4x4f {
    return transpose(merge_rows(transpose(m)));
}

// Sorts the 16 values, if they are bitonic.
fn merge_block(m: mat4x4f) -> mat4x4f {
    return merge_columns(merge_rows(m));
}

// Each step turns every other sorted run around, which makes bitonic runs of twice the length.
fn sort_block(m: mat4x4f) -> mat4x4f {
    let a = order_near(m);
    let b = transpose(merge_rows(mat4x4f(a[0], a[1], a[3], a[2])));
    let c = merge_columns(order_near(mat4x4f(b[0], b[1].wzyx, b[2], b[3].wzyx)));
    return merge_block(mat4x4f(c[0], c[1], c[3].wzyx, c[2].wzyx));
}

fn publish(m: mat4x4f, thread: u32) {
    exchanged[thread] = m[0];
    exchanged[thread + THREADS] = m[1];
    exchanged[thread + 2u * THREADS] = m[2];
    exchanged[thread + 3u * THREADS] = m[3];
    workgroupBarrier();
}

// The values of thread `thread ^ bits`.
fn exchange(m: mat4x4f, bits: u32, thread: u32) -> mat4x4f {
    publish(m, thread);
    let i = (thread ^ bits) + FOUR * THREADS;
    let other = mat4x4f(exchanged[i.x], exchanged[i.y], exchanged[i.z], exchanged[i.w]);
    workgroupBarrier();
    return other;
}

fn keep(a: mat4x4f, b: mat4x4f, larger: bool) -> mat4x4f {
    return mat4x4f(
        select(min(a[0], b[0]), max(a[0], b[0]), larger),
        select(min(a[1], b[1]), max(a[1], b[1]), larger),
        select(min(a[2], b[2]), max(a[2], b[2]), larger),
        select(min(a[3], b[3]), max(a[3], b[3]), larger),
    );
}

// Each round merges two sorted runs of `half` threads. Its first step pairs each value with its
// mirror image, so that every run can rise.
fn sort(values: mat4x4f, thread: u32) {
    var m = sort_block(values);
    for (var half = 1u; half < LANES; half *= 2u) {
        let far = exchange(m, 2u * half - 1u, thread);
        let mirrored = mat4x4f(far[3].wzyx, far[2].wzyx, far[1].wzyx, far[0].wzyx);
        m = keep(m, mirrored, (thread & half) != 0u);
        for (var gap = half / 2u; gap > 0u; gap /= 2u) {
            m = keep(m, exchange(m, gap, thread), (thread & gap) != 0u);
        }
        m = merge_block(m);
    }
    publish(m, thread);
}

// The value of a rank, among those that this thread helped to sort.
fn sorted(rank: u32, thread: u32) -> f32 {
    return exchanged[rank / 4u % 4u * THREADS + thread / LANES * LANES + rank / 16u][rank % 4u];
}
