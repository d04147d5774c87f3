"""Bounds on the input, far above real use, so that a runaway source is refused quickly."""

SOURCE_BYTES = 16 << 20
"""Of a source with all that it includes, before and after preprocessing."""
INCLUDE_DEPTH = 64
INCLUDES = 10_000
"""Include directives followed for one source."""
MACRO_TOKENS = 500_000
"""Tokens that macros may produce in one WGSL source."""
NESTING = 48
"""Of macro calls within arguments, and of parentheses in `#if`."""
ARRAY_LENGTH = 256
"""Of an array of buffers that is lowered to separate bindings."""
SYNTAX_DEPTH = 200
"""Of WGSL's brackets of all kinds. The language promises 127 for statements."""
