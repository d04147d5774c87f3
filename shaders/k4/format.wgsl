// k4: each row is cut into buckets of BUCKET columns (512 or 256), and each bucket has a table.
//
// `tables` is [rows, buckets, 16] f16, two to a word. In `codes`, rows are padded to 64 columns,
// and 32 columns take 16 bytes: byte j has column j in its high four bits and j + 16 in its low.
// Every buffer is allocated in whole elements of its declared type.

#include "../common/blocks.wgsl"

fn row_words(cols: u32) -> u32 {
    return ceil_div(cols, 64u) * 8u;
}

// The first word of the table of the bucket that holds a column.
fn table_start(row: u32, col: u32, cols: u32) -> u32 {
    return (row * ceil_div(cols, BUCKET) + col / BUCKET) * 8u;
}
