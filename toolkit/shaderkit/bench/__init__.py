"""Timing kernels against the ceilings of the same device, and against a baseline."""
