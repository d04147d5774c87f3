@group(0) @binding(0) var<storage, read_write> o: array<u32>;
const FOLDED = -7 % 4;
@compute @workgroup_size(1)
fn main() {
    let z = i32(o[0]);
    var sized: array<i32, 5 % 3>;
    var v = vec2(z - 7, z + 7) % 4;
    v.y %= z - 2;
    sized[(z + 3) % 2] = -9;
    sized[(z + 3) % 2] %= 2 + 3;
    o[0] = u32(v.x + 10);
    o[1] = u32(v.y + sized[1] + FOLDED + 10);
    o[2] = u32((z - 20) % 7 % 4 * 2 + (-9 % vec2(z + 5)).x + 10);
    o[3] = u32((z - 5) % z + (z - 2147483647 - 1) % (z - 1) + 10);
}
