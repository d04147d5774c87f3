"""Random programs whose right output is known, run through every translation."""
