// A name means its innermost declaration, from the end of that declaration on.
@group(0) @binding(0) var<storage, read_write> o: array<u32>;
var<workgroup> a: array<u32, 4>;
var<workgroup> b: array<u32, 4>;
override unset: u32;
fn put(p: ptr<workgroup, u32>, v: u32) { *p += v; }
fn tick(p: ptr<function, u32>) { *p += 1u; }
fn through(a: ptr<workgroup, array<u32, 4>>) {
    let b = &a[1];
    { let a = b; let b = 2u; put(a, b); }
    for (var a = 0u; a < 2u; a++) { put(b, 10u); }
    switch 1 { default { var b = array(0u, 0u); tick(&b[1]); put(&(*a)[2], b[1]); } }
    loop {
        let a = &a[3];
        continuing { let b = a; put(b, 5u); break if true; }
    }
}
@compute @workgroup_size(1)
fn main() {
    through(&b);
    let unset = 3u;
    {
        put(&a[0], 1u);
        let a = &b;
        let put = a[unset];
        o[0] = put;
    }
    var pair = array(1u, 2u);
    let second = &pair[1];
    { var pair = array(7u, 8u, 9u); tick(second); tick(&pair[2]); o[4] = pair[2]; }
    through(&a);
    o[1] = b[1] + b[2];
    o[2] = a[0] + a[1];
    o[3] = pair[1];
}
