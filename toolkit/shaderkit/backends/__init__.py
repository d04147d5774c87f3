"""What runs a compiled kernel. Each driver lives in a worker process of its own."""
