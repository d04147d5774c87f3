struct Particle { float3 at; uint id; float4 speed; };
struct Pair { float a; float b; };

StructuredBuffer<float> x;
StructuredBuffer<float4> fours;
StructuredBuffer<half> halves;
StructuredBuffer<Particle> fixed;
RWStructuredBuffer<Particle> particles;
RWStructuredBuffer<uint> counts;
RWStructuredBuffer<float> y;

groupshared float words[2048];
groupshared float tile[64][32];
groupshared float padded[64][33];
groupshared float4 vectors[128];
groupshared half small[4096];
groupshared Pair pairs[64];

float word(uint i) {
    return words[i];  // executions=6 banks=35/3
}

[numthreads(64, 1, 1)]
void main(uint i : SV_GroupIndex) {
    float sum = x[i];  // executions=2 sectors=1
    sum += x[i + 1];  // sectors=4/5
    float4 four = fours[i];  // sectors=1
    sum += four.x;
    sum += length(fours[i].zw);  // sectors=1/2
    sum += fours[i].y;  // sectors=1/4
    sum += fixed[i].id;  // sectors=4/32
    float speed = fixed[i].speed.y;  // sectors=4/32
    sum += speed;
    particles[i] = fixed[i];  // sectors=1
    uint j = 63 - i;
    sum += pairs[j].a + pairs[j].b;  // banks=2
    sum += particles[j].at.x + particles[j].at.y;  // sectors=4/32
    sum += float(halves[2 * i]);  // sectors=1/2
    Particle particle = particles[i];  // sectors=1
    particles[i + 64] = particle;  // sectors=1
    particles[i].id = 1; particles[i].at.x = 1;  // sectors=4/32
    sum += particles[i + 1].speed.x;  // sectors=4/32
    particles[i].speed.xy = float2(sum);  // sectors=8/32
    InterlockedAdd(counts[2 * i], 1);  // sectors=1/2
    words[32 * i] = words[i];  // banks=33/2
    words[2 * i] += x[i + 64];  // banks=2 sectors=1
    GroupMemoryBarrierWithGroupSync();  // executions=2 barriers=2
    sum += words[7];  // banks=1
    sum += tile[i][0];  // banks=32
    sum += padded[i][0];  // banks=1
    sum += dot(vectors[2 * i], four);  // banks=2
    sum += vectors[i].x;  // banks=4
    sum += float(small[4 * i]);  // banks=2
    sum += pairs[i].a + pairs[i].b;  // banks=2
    pairs[i] = { sum, sum };  // banks=1
    sum += word(i) + word(2 * i);  // executions=2
    sum += word(32 * i);  // executions=2
    if (i % 2 == 0) {  // executions=2 active=1
        sum += words[2 * i];  // executions=2 active=1/2 banks=2
    } else if (i < 8) {  // executions=2 active=1/2
        y[i] = 1;  // executions=1 active=4/32 sectors=1/2
    }
    for (uint k = 0; k < 4; k++) {  // executions=10
        sum += x[i + k];  // executions=8 sectors=16/19
    }
    for (uint k = 0; k < i % 4; k++) {  // executions=8 active=10/16
        sum += 1;  // executions=6 active=1/2
    }
    if (i >= 48) {  // executions=2
        return;  // executions=1 active=1/2
    }
    y[i] = sum;  // executions=2 active=3/4 sectors=1
}
