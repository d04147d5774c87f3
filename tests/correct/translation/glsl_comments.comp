// Before the version, é, and continued: \
#version 100
#version 450 /* a comment
   on the directive */
layout(local_size_x = 1) in;
layout(std430, binding = 0) buffer O { uint o[]; };
#define NEG -1
#define LINE o[1] += 1u; // the rest is comment \
  o[1] += 10u;
// \
#include "missing.h"
/* /* they do not nest */
#line 100
void main() {
  o[4] = uint(__LINE__);
  int a = 5;
  o[0] = uint(a-NEG);
  LINE
  o[2] = 1u; /\
/ o[2] = 2u;
  o\
[3] = 3u; /* *\
/ o[3] += 1u; /* */
}
// the end \
