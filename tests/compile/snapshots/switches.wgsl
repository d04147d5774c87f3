@group(0) @binding(0) var<storage, read_write> y: array<i32, 4>;

@compute @workgroup_size(1)
fn main() {
    for (var i = 0; i < 4; i++) {
        switch y[i] % 3 {
            case 1, 2: {
                switch i {
                    case 1: { continue; }
                    case 0, default: { y[i] += 1; }
                }
            }
            default: { return; }
        }
        y[i] += 100;
    }
}
