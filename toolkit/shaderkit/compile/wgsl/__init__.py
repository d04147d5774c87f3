"""WGSL as a syntax tree with resolved names and types, and rewrites that edit its spans."""
