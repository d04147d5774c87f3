// Each predeclared name that a rewrite writes is the author's own here.
@group(0) @binding(0) var<storage, read_write> o: array<Word>;
alias Word = U;
struct Holder { value: Word }
alias U = u32;
var<workgroup> cells: array<Word, 2>;
var<workgroup> workgroupBarrier: Word;
var<private> select: i32 = 7;
fn vec2(a: Word) -> Word { return a + 1u; }
fn subgroupShuffle(a: i32, b: i32) -> i32 { return a - b; }
fn bitcast(a: Word) -> Word { return a * 2u; }
fn add(ptr: ptr<workgroup, Word>, cells: Word, array: Word) { *ptr += cells + array; }
fn bump(function: ptr<function, Word>) { *function += 1u; }
fn held(Holder: Word) -> Holder {
    loop { if Holder > 0u { return made(Holder); } }
}
fn made(value: Word) -> Holder { return Holder(value); }
@compute @workgroup_size(1)
fn main() {
    var pair = array(1u, 2u);
    let u32 = 1;
    let array = vec2(1u);
    let function = o[0];
    add(&cells[u32], array, 10u);
    add(&workgroupBarrier, 1u, function);
    bump(&pair[u32]);
    select %= Signed(function) - 4;
    o[0] = cells[0] + cells[1];
    o[1] = workgroupBarrier + pair[1];
    o[2] = Word(select + subgroupShuffle(5, 1));
    o[3] = bitcast(held(4u).value);
}
alias Signed = i32;
