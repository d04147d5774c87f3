// One step of Mamba-3 (SISO). Dispatch (heads, batch). N is at most 512 and a multiple of WIDTH,
// which is 4 for 16-byte accesses to the state or 1 for any N. 2A is at most N.
//
//   theta = wrap(theta + angle · dt)
//   q, k  = rotate(C + c_bias, theta), rotate(B + b_bias, theta)
//   lam   = sigmoid(trap)
//   S     = exp(adt) · (S + (1 - lam) · dt · v_prev ⊗ k_prev) + lam · dt · x ⊗ k
//   y     = (S · q + D · x) · silu(z)
//   k_prev, v_prev = k, x
//
// What belongs together shares a buffer, to fit WebGPU's eight:
//   token    per batch: x [heads, P], B [groups, N], C [groups, N], adt, dt, trap [heads] each,
//            angle [A], and z [heads, P] if has_z
//   weights  b_bias [heads, N], c_bias [heads, N], and D [heads] if has_d

import activations;
import rotary;

#if WIDTH == 4
typealias Run = float4;
Run gather(float values[4]) { return float4(values[0], values[1], values[2], values[3]); }
float inner(Run a, Run b) { return dot(a, b); }
#else
typealias Run = float;
Run gather(float values[1]) { return values[0]; }
float inner(Run a, Run b) { return a * b; }
#endif

struct Params {
    uint heads;
    uint groups;
    uint p;
    uint n;
    uint angles;
    uint has_d;
    uint has_z;
    uint tanh_angle;  // turn by π · tanh(angle), as the published model does
};

[[vk::binding(0)]] ConstantBuffer<Params> params;
[[vk::binding(1)]] StructuredBuffer<float> token;
[[vk::binding(2)]] StructuredBuffer<float> weights;
[[vk::binding(3)]] RWStructuredBuffer<Run> s;         // [batch, heads, P, N]
[[vk::binding(4)]] RWStructuredBuffer<float> theta;   // [batch, heads, A]
[[vk::binding(5)]] RWStructuredBuffer<float> k_prev;  // [batch, heads, N]
[[vk::binding(6)]] RWStructuredBuffer<float> v_prev;  // [batch, heads, P]
[[vk::binding(7)]] RWStructuredBuffer<float> y;       // [batch, heads, P]

static const uint THREADS = 256;
static const uint MAX_N = 2 * THREADS;
static const uint LANES = 16;  // threads along a row of S
static const uint ROWS = 4;    // that each of them has in flight
static const uint TILE = THREADS / LANES * ROWS;

groupshared float q_now[MAX_N];
groupshared float k_now[MAX_N];
groupshared float k_before[MAX_N];
groupshared float2 inputs[TILE];            // v_prev and x of each row, times their shares
groupshared float dots[TILE * (LANES + 1)];  // the odd pitch spreads the memory banks

// Where one head of one batch finds its parts of `token`.
struct Head {
    uint head;
    uint index;  // among all batches
    uint x, b, c, adt, dt, trap, angle, z;

    __init(uint head, uint batch) {
        let channels = params.heads * params.p;
        let bc = params.groups * params.n;
        let gates = params.has_z != 0 ? channels : 0;
        let size = channels + 2 * bc + 3 * params.heads + params.angles + gates;
        let scalars = batch * size + channels + 2 * bc;
        this.head = head;
        index = batch * params.heads + head;
        x = batch * size + head * params.p;
        b = batch * size + channels + head / (params.heads / params.groups) * params.n;
        c = b + bc;
        adt = scalars + head;
        dt = adt + params.heads;
        trap = dt + params.heads;
        angle = scalars + 3 * params.heads;
        z = angle + params.angles + head * params.p;
    }
};

float2 advance_angle(Head at, uint pair) {
    if (pair >= params.angles) {
        return float2(1, 0);
    }
    let raw = token[at.angle + pair];
    let place = at.index * params.angles + pair;
    let rate = params.tanh_angle != 0 ? PI * steady_tanh(raw) : raw;
    let turned = wrap(theta[place] + rate * token[at.dt]);
    theta[place] = turned;
    return direction(turned);
}

float2 biased(uint values, uint bias, uint2 cols) {
    let pair = float2(token[values + cols.x], token[values + cols.y]);
    return pair + float2(weights[bias + cols.x], weights[bias + cols.y]);
}

void prepare_pair(Head at, uint pair) {
    let cols = uint2(2 * pair, min(2 * pair + 1, params.n - 1));  // an odd N ends on half a pair
    let b = biased(at.b, at.head * params.n, cols);
    let c = biased(at.c, (params.heads + at.head) * params.n, cols);
    let places = at.index * params.n + cols;
    let before = float2(k_prev[places.x], k_prev[places.y]);
    let by = advance_angle(at, pair);
    let k = rotate(b, by);
    let q = rotate(c, by);
    [ForceUnroll]
    for (uint i = 0; i < 2; i++) {
        q_now[cols[i]] = q[i];
        k_now[cols[i]] = k[i];
        k_before[cols[i]] = before[i];
        k_prev[places[i]] = k[i];
    }
}

// Updates this thread's part of a tile of S, and leaves its parts of S · q in `dots`.
void update_rows(uint first_row, uint rows, uint thread, float alpha) {
    let top = thread / LANES * ROWS;
    let runs = params.n / WIDTH;
    float sums[ROWS] = {};
    for (uint run = thread % LANES; run < runs; run += LANES) {
        let start = (first_row + top) * runs + run;
        Run old[ROWS] = {};
        [ForceUnroll]
        for (uint r = 0; r < ROWS; r++) {
            if (top + r < rows) {
                old[r] = s[start + r * runs];
            }
        }
        float q[WIDTH], k[WIDTH], before[WIDTH];
        [ForceUnroll]
        for (uint i = 0; i < WIDTH; i++) {
            q[i] = q_now[run * WIDTH + i];
            k[i] = k_now[run * WIDTH + i];
            before[i] = k_before[run * WIDTH + i];
        }
        [ForceUnroll]
        for (uint r = 0; r < ROWS; r++) {
            if (top + r < rows) {
                let input = inputs[top + r];
                let updated = alpha * (old[r] + input.x * gather(before)) + input.y * gather(k);
                s[start + r * runs] = updated;
                sums[r] += inner(updated, gather(q));
            }
        }
    }
    [ForceUnroll]
    for (uint r = 0; r < ROWS; r++) {
        dots[(top + r) * (LANES + 1) + thread % LANES] = sums[r];
    }
}

[shader("compute")]
[numthreads(THREADS, 1, 1)]
void main(uint3 group: SV_GroupID, uint thread: SV_GroupIndex) {
    let at = Head(group.x, group.y);
    let alpha = exp(token[at.adt]);
    let shares = token[at.dt] * float2(sigmoid(-token[at.trap]), sigmoid(token[at.trap]));
    let d = params.has_d != 0 ? weights[2 * params.heads * params.n + at.head] : 0.0;
    // From the last thread down, since the first threads have the rows to prepare.
    let pair = THREADS - 1 - thread;
    if (2 * pair < params.n) {
        prepare_pair(at, pair);
    }
    for (uint first = 0; first < params.p; first += TILE) {
        let rows = min(params.p - first, TILE);
        let place = at.index * params.p + first + thread;
        var x = 0.0;
        var gate = 1.0;
        if (thread < rows) {
            x = token[at.x + first + thread];
            if (params.has_z != 0) {
                gate = silu(token[at.z + first + thread]);
            }
            inputs[thread] = shares * float2(v_prev[place], x);
            v_prev[place] = x;
        }
        GroupMemoryBarrierWithGroupSync();
        update_rows(at.index * params.p + first, rows, thread, alpha);
        GroupMemoryBarrierWithGroupSync();
        if (thread < rows) {
            var sum = d * x;
            for (uint lane = 0; lane < LANES; lane++) {
                sum += dots[thread * (LANES + 1) + lane];
            }
            y[place] = sum * gate;
        }
    }
}
