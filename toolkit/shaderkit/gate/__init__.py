"""What makes a run a CI gate: which kernels a change touches, and what counts as green."""
