// Counts the trips of a loop that no compiler can solve in closed form.
@group(0) @binding(0) var<storage, read_write> number: array<u32>;

@compute @workgroup_size(1)
fn main() {
    let wanted = number[0];
    var mixed = number[1];
    var trips = 0u;
    while (trips < wanted) {
        mixed = mixed * 1664525u + (mixed >> 7u);
        trips++;
    }
    number[0] = trips;
    number[1] = mixed;
}
