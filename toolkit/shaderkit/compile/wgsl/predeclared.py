"""The names that WGSL and naga declare for compute shaders. An author may shadow any of them."""

from shaderkit.compile.wgsl.tokens import word_set

SCALARS = word_set("bool i32 u32 f32 f16 i16 u16 i64 u64 f64")
SUFFIXES = {"i": "i32", "u": "u32", "f": "f32", "h": "f16", "li": "i64", "lu": "u64", "lf": "f64"}
"""Of literals. The first four also end the names of aliases, such as `vec3u`."""
VECTORS = {f"vec{n}": n for n in (2, 3, 4)}
MATRICES = {f"mat{columns}x{rows}": (columns, rows) for columns in (2, 3, 4) for rows in (2, 3, 4)}
ALIASES = {
    name + suffix: (name, SUFFIXES[suffix])
    for names, suffixes in ((VECTORS, "iufh"), (MATRICES, "fh"))
    for name in names
    for suffix in suffixes
}

# The built-in functions, by the type of their result.
FLOAT_FUNCTIONS = word_set(
    "acos acosh asin asinh atan atan2 atanh ceil cos cosh cross degrees exp exp2 faceForward "
    "floor fma fract inverseSqrt log log2 mix normalize pow quantizeToF16 radians reflect refract "
    "round saturate sin sinh smoothstep sqrt step tan tanh trunc length distance determinant"
)
"""Have the common type of their arguments, as floats."""
NUMERIC_FUNCTIONS = word_set("abs clamp max min sign dot")
"""Have the common type of their arguments."""
REDUCTIONS = word_set("length distance determinant dot")
"""Those of the above that give a scalar."""
FIRST_ARGUMENT_FUNCTIONS = word_set(
    "countLeadingZeros countOneBits countTrailingZeros extractBits firstLeadingBit "
    "firstTrailingBit insertBits reverseBits quadBroadcast quadSwapDiagonal quadSwapX quadSwapY "
    "subgroupAdd subgroupAnd subgroupBroadcast subgroupBroadcastFirst subgroupExclusiveAdd "
    "subgroupExclusiveMul subgroupInclusiveAdd subgroupInclusiveMul subgroupMax subgroupMin "
    "subgroupMul subgroupOr subgroupShuffle subgroupShuffleDown subgroupShuffleUp "
    "subgroupShuffleXor subgroupXor"
)
LOADING_FUNCTIONS = word_set(
    "atomicAdd atomicAnd atomicExchange atomicLoad atomicMax atomicMin atomicOr atomicSub "
    "atomicXor workgroupUniformLoad"
)
"""Give what their first argument points to."""
FIXED_RESULTS = {
    name: result
    for result, names in {
        ("bool", 1): "all any subgroupAll subgroupAny subgroupElect",
        (
            "u32",
            1,
        ): "arrayLength dot4U8Packed pack2x16float pack2x16snorm pack2x16unorm pack4x8snorm"
        " pack4x8unorm pack4xI8 pack4xI8Clamp pack4xU8 pack4xU8Clamp",
        ("i32", 1): "dot4I8Packed",
        ("f32", 2): "unpack2x16float unpack2x16snorm unpack2x16unorm",
        ("f32", 4): "unpack4x8snorm unpack4x8unorm",
        ("i32", 4): "unpack4xI8",
        ("u32", 4): "unpack4xU8 subgroupBallot",
    }.items()
    for name in names.split()
}
"""The scalar and the number of lanes."""

PREDECLARED = frozenset().union(
    *(SCALARS, VECTORS, MATRICES, ALIASES, FIXED_RESULTS),
    *(FLOAT_FUNCTIONS, NUMERIC_FUNCTIONS, FIRST_ARGUMENT_FUNCTIONS, LOADING_FUNCTIONS),
    word_set("array atomic binding_array ptr"),
    word_set("function private workgroup uniform storage immediate push_constant"),
    word_set("read write read_write"),
    word_set("atomicCompareExchangeWeak atomicStore bitcast frexp ldexp modf select transpose"),
    word_set("storageBarrier subgroupBarrier textureBarrier workgroupBarrier"),
)
