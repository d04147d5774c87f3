// The device decides which invocation holds which element of a matrix. A kernel that works on
// single elements asks it: it loads a matrix whose every element is its place, 16 · row + column.

shared float16_t numbers[256];

void number_places() {
    for (uint i = gl_LocalInvocationIndex; i < 256; i += gl_WorkGroupSize.x) {
        numbers[i] = float16_t(i);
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
