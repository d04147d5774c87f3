"""Running other people's compilers, each in a process of its own."""
