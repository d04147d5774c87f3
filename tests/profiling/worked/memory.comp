#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
layout(local_size_x = 64) in;

struct Particle { vec3 at; uint id; vec4 speed; };
struct Pair { float a; float b; };

layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) readonly buffer Fours { vec4 fours[]; };
layout(binding = 2) readonly buffer Halves { float16_t halves[]; };
layout(binding = 3) buffer Particles { Particle particles[]; };
layout(binding = 4) buffer Counts { uint counts[]; };
layout(binding = 5) buffer Y { float y[]; };
layout(binding = 6) uniform Sizes { uint n; };

shared float words[2048];
shared float tile[64][32];
shared float padded[64][33];
shared vec4 vectors[128];
shared float16_t small[4096];
shared Pair pairs[64];

#include "helper.glsl"

void main() {
    uint i = gl_LocalInvocationIndex;
    float sum = x[i] * n;  // executions=2 sectors=1
    sum += x[i + 1];  // sectors=4/5
    vec4 four = fours[i];  // sectors=1
    sum += four.x;
    sum += fours[i].y;  // sectors=1/4
    sum += length(fours[i].zw);  // sectors=1/2
    sum += float(halves[2 * i]);  // sectors=1/2
    Particle particle = particles[i];  // sectors=1
    particles[i + 64] = particle;  // sectors=1
    particles[i].id = 1; particles[i].at.x = 1;  // sectors=4/32
    particles[i].speed.xy = vec2(sum);  // sectors=8/32
    atomicAdd(counts[2 * i], 1);  // sectors=1/2
    words[32 * i] = words[i];  // banks=33/2
    words[2 * i] += x[i];  // banks=2 sectors=1
    barrier();  // executions=2 barriers=2
    sum += words[7];  // banks=1
    sum += tile[i][0];  // banks=32
    sum += padded[i][0];  // banks=1
    sum += dot(vectors[2 * i], four);  // banks=2
    sum += float(small[4 * i]);  // banks=2
    sum += pairs[i].a + pairs[i].b;  // banks=2
    pairs[i] = Pair(sum, sum);  // banks=1
    sum += word(i) + word(2 * i);  // executions=2
    sum += word(32 * i);  // executions=2
    sum += i < 8 && x[i] > 0 ? 1 : 0;  // executions=2 active=1 sectors=1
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
