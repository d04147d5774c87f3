"""Plain numpy definitions of what the kernels in shaders/ compute."""
