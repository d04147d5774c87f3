#version 450
// Counts the trips of a loop that no compiler can solve in closed form.
layout(local_size_x = 1) in;
layout(std430, binding = 0) buffer Number { uint number[]; };

void main() {
    uint wanted = number[0];
    uint mixed = number[1];
    uint trips = 0u;
    while (trips < wanted) {
        mixed = mixed * 1664525u + (mixed >> 7u);
        trips++;
    }
    number[0] = trips;
    number[1] = mixed;
}
