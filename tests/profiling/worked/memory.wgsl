enable f16;

struct Particle { at: vec3f, id: u32, speed: vec4f }
struct Pair { a: f32, b: f32 }
struct Padded { a: f32, b: vec4f }

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read> fours: array<vec4f>;
@group(0) @binding(2) var<storage, read> halves: array<f16>;
@group(0) @binding(3) var<storage, read_write> particles: array<Particle>;
@group(0) @binding(4) var<storage, read_write> counts: array<atomic<u32>>;
@group(0) @binding(5) var<storage, read_write> y: array<f32>;
@group(0) @binding(6) var<uniform> n: u32;

var<workgroup> words: array<f32, 2048>;
var<workgroup> tile: array<array<f32, 32>, 64>;
var<workgroup> padded: array<array<f32, 33>, 64>;
var<workgroup> vectors: array<vec4f, 128>;
var<workgroup> threes: array<vec3f, 64>;
var<workgroup> small: array<f16, 4096>;
var<workgroup> pairs: array<Pair, 64>;
var<workgroup> mixed: array<Padded, 64>;
var<workgroup> bins: array<atomic<u32>, 128>;
var<workgroup> one: f32;

fn word(i: u32) -> f32 {
    return words[i];  // executions=6 banks=35/3
}

@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) i: u32) {
    var sum = x[i] * f32(n);  // executions=2 sectors=1
    sum += x[0];  // sectors=4/32
    sum += x[2u * i];  // sectors=1/2
    sum += x[32u * i];  // sectors=4/32
    sum += x[i + 1u];  // sectors=4/5
    sum += x[63u - i];  // sectors=1
    sum += x[i / 2u];  // sectors=1
    let four = fours[i];  // sectors=1
    sum += four.x;
    sum += fours[i].y;  // sectors=1/4
    sum += length(fours[i].zw);  // sectors=1/2
    sum += f32(halves[i]);  // sectors=1
    sum += f32(halves[i + 1u]);  // sectors=2/3
    let unused = x[4u * i];  // sectors=1/4
    let particle = particles[i];  // sectors=1
    particles[i + 64u] = particle;  // sectors=1
    particles[i].id = 1u;  // sectors=4/32
    particles[i].id = 1u; particles[i].at.x = 1.0;  // sectors=4/32
    atomicAdd(&counts[i], 1u);  // sectors=1
    atomicAdd(&counts[0], 1u);  // sectors=4/32
    words[i] = sum;  // banks=1
    words[2u * i] = x[i];  // banks=2 sectors=1
    words[32u * i] = words[i];  // banks=33/2
    sum += words[3u * i];  // banks=1
    sum += words[7];  // banks=1
    sum += words[i / 2u * 32u];  // banks=16
    sum += one;  // banks=1
    workgroupBarrier();  // executions=2 barriers=2
    sum += tile[i][0];  // banks=32
    sum += tile[0][i % 32u];  // banks=1
    sum += padded[i][0];  // banks=1
    let vector = vectors[i];  // banks=1
    sum += vector.w;
    sum += dot(vectors[2u * i], vector);  // banks=2
    sum += dot(vectors[3], vector);  // banks=1
    sum += vectors[i].x;  // banks=4
    sum += threes[i].x;  // banks=4
    sum += length(threes[i]);  // banks=4/3
    sum += f32(small[i]);  // banks=1
    sum += f32(small[2u * i]);  // banks=1
    sum += f32(small[4u * i]);  // banks=2
    sum += f32(small[64u * i]);  // banks=32
    sum += pairs[i].a + pairs[i].b;  // banks=2
    pairs[i] = Pair(sum, sum);  // banks=1
    sum += mixed[i].a;  // banks=8
    atomicAdd(&bins[2u * i], 1u);  // banks=2
    sum += f32(atomicLoad(&bins[2u * i]));  // banks=2
    atomicAdd(&bins[0], 1u);  // banks=1
    sum += word(i) + word(2u * i);  // executions=2
    sum += word(32u * i);  // executions=2
    if (i % 2u == 0u) {  // executions=2 active=1
        sum += words[2u * i];  // executions=2 active=1/2 banks=2
    } else if (i < 8u) {  // executions=2 active=1/2
        y[i] = 1.0;  // executions=1 active=4/32 sectors=1/2
    }
    for (var k = 0u; k < 4u; k++) {  // executions=10
        let invariant = i * 3u + n;  // executions=8
        sum += x[invariant * 0u + i + k];  // executions=8 sectors=16/19
    }
    for (var k = 0u; k < i % 4u; k++) {  // executions=8 active=10/16
        sum += 1.0;  // executions=6 active=1/2
    }
    if (i >= 48u) {  // executions=2
        return;
    }
    y[i] = sum;  // executions=2 active=3/4 sectors=1
}
