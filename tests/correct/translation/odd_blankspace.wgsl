// Comments and every kind of blankspace, between any two tokens.
diagnostic /* ; */ ( off , derivative_uniformity , ) ;
@ group ( 0 , ) @/**/binding(0) var /* < */ < storage , read_write , > o : array < u32 , > ;
var<workgroup>/* /* nested */ fn */cells:array<array<u32,(4>>1)>,select(1,2,1<2)>;
override /* = 1; */ step // = 2;
  : u32 /* ; */ = 3;
fn put ( // (
  p : ptr < workgroup /* , */ , u32 > , /* p: */ v : u32 , ) { * p += v ; }
@ compute /* @fragment */ @ workgroup_size ( 1 , /* 2, */ 1 , )
fn‎main‏( @ builtin ( /* x */ local_invocation_index , ) i : u32 , ) {
  // a line separator ends this  o[0] = 1u; // and a form feed o[1] = 2u; // next line o[2] = 3u;
  // a backslash does not continue this \
  o[3] = 4u; /*
#error in a comment
  */ put ( & cells [ i ] /* [0] */ [ 1 ] , step , ) ;
  for(var k=0;k<2;k++){var/**/t/**/:/**/array<vec2<u32>,1>/* = */;t[0].x+=1;o[4]+=t[0].x;}
  var v:vec2<u32>=vec2(8u);v>>=vec2(1u);let n=i32(i)--3---1;
  o[5]=cells[0][1]+v.x+u32(n)+select(0u,1u,(i<v.x)&&(v.y>(i)));
}
