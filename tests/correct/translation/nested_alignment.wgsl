// A member's @align is its struct's too.
const WIDE = 8;
struct Inner { @align(16) m: u32 }
struct Narrow { @align(WIDE) m: u32 }
alias Narrows = array<Narrow, 1>;
struct Outer { first: u32, narrow: Narrows, second: u32, inner: Inner }
@group(0) @binding(0) var<storage, read_write> o: Outer;
@compute @workgroup_size(1)
fn main() { o.first = 1u; o.narrow[0].m = 2u; o.second = 3u; o.inner.m = 4u; }
