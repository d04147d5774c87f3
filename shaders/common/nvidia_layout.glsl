// How NVIDIA's GPUs share out a Left or Sums: four adjacent invocations hold a row, and each has
// four elements of one of the first eight rows, then four of one of the rest.
// A Right is transposed.

#extension GL_KHR_shader_subgroup_shuffle : require

#include "places.glsl"

uint row_of(int e) {
    return gl_SubgroupInvocationID / 4 + e / 4 * 8;
}

uint column_of(int e) {
    return gl_SubgroupInvocationID % 4 * 2 + (e % 2 + e / 2 % 2 * 8);
}

uint place_of(int e) {
    return 16 * row_of(e) + column_of(e);
}

// After `number_places`.
bool has_nvidia_layout() {
    if (gl_SubgroupSize != 32 || 32 * gl_NumSubgroups != gl_WorkGroupSize.x) {
        return false;
    }
    Left left = places_of_left();
    Right right = places_of_right();
    Sums places = places_of_sums();
    bool known = left.length() == 8 && right.length() == 8 && places.length() == 8;
    EACH_ELEMENT(e, places) {
        vec3 found = vec3(left[e % left.length()], right[e % right.length()], places[e]);
        known = known && found == vec3(place_of(e), 16 * column_of(e) + row_of(e), place_of(e));
    }
    return subgroupAll(known);
}
