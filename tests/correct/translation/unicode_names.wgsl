// Identifiers are Unicode's, and two spellings of one letter are two names.
@group(0) @binding(0) var<storage, read_write> o: array<u32>;
#define 倍(x̂) (2u * x̂)
#define x 100u
struct Größe { länge·1: u32, नमस्ते: array<u32, 2> }
var<workgroup> 瓦片: Größe;
override δ·t = 3u;
fn ajouté(𐰓: ptr<workgroup, u32>, x̂: u32) { *𐰓 += x̂; }
@compute @workgroup_size(1)
fn main() {
    let Å = 1u;
    let Å = 2u;
    ajouté(&瓦片.नमस्ते[Å], 倍(δ·t));
    ajouté(&瓦片.länge·1, Å + x);
    o[0] = 瓦片.नमस्ते[1] + 瓦片.नमस्ते[0];
    o[1] = 瓦片.länge·1;
}
