"""C's preprocessor: run in full for WGSL, and used to find the directives of GLSL and Slang."""
