struct Mixed { float a; float2 b; uint c; };

ByteAddressBuffer x : register(t0);
RWByteAddressBuffer y : register(u1);

[numthreads(32, 1, 1)]
void main(uint i : SV_GroupIndex) {
    uint4 sum = x.Load4(16 * i);  // sectors=1
    sum.xy += x.Load2(16 * i + 8);  // sectors=1/2
    sum.x += x.Load(16 * i);  // sectors=1/4
    sum.x += x.Load(8 * i) + x.Load(8 * i + 4);  // sectors=1/2
    uint at = 16 * i;
    sum.xy += x.Load2(at) + x.Load2(at + 1024);  // sectors=1/2
    Mixed mixed = x.Load<Mixed>(at);  // sectors=1
    sum += uint4(mixed.a, mixed.b, mixed.c);
    for (uint k = 0; k < 2; k++) {
        sum += x.Load4(at + 512 * k);  // sectors=1
    }
    y.Store3(12 * i, sum.xyz);  // sectors=1
    y.Store4(at + 512, sum);  // sectors=1
}
