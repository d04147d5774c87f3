// Functions whose end no path reaches.
@group(0) @binding(0) var<storage, read_write> o: array<u32>;
fn bare_for(n: u32) -> u32 { for (var k: u32; ; k++) { if k > n { return k; } } }
fn inner_break(n: u32) -> u32 { loop { loop { break; } while true { break; } return n; } }
fn in_branches(n: u32) -> u32 {
    if n == 0u { loop { return 5u; } } else if n == 1u { return 6u; } else {
        switch n { case 2u, default { { loop { return 7u; } } } }
    }
}
fn continued(n: u32) -> u32 {
    var k = 0u;
    loop { if k < n { continue; } return k; continuing { k += 2u; } }
    const_assert true;
}
fn left(n: u32) -> u32 { loop { continuing { break if n > 0u; } } return 9u; }
@compute @workgroup_size(1)
fn main() {
    let z = o[0];
    o[0] = bare_for(z + 2u);
    o[1] = inner_break(z + 4u);
    o[2] = in_branches(z) + 10u * in_branches(z + 1u) + 100u * in_branches(z + 9u);
    o[3] = continued(z + 3u) + 10u * left(z + 1u);
}
