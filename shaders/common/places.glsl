// The device decides which invocation holds which element of a matrix. A kernel that works on
// single elements asks it: it loads a matrix whose every element is its place, 16 · row + column.

shared float16_t numbers[256];

// The workgroup's size must divide 256.
void number_places() {
    [[unroll]] for (uint i = 0; i < 256; i += gl_WorkGroupSize.x) {
        numbers[i + gl_LocalInvocationIndex] = float16_t(i + gl_LocalInvocationIndex);
    }
    barrier();
}

Left places_of_left() {
    Left left;
    coopMatLoad(left, numbers, 0, 16, BY_ROW);
    return left;
}

Right places_of_right() {
    Right right;
    coopMatLoad(right, numbers, 0, 16, BY_ROW);
    return right;
}

Sums places_of_sums() {
    Halves halves;
    coopMatLoad(halves, numbers, 0, 16, BY_ROW);
    return Sums(halves);
}
