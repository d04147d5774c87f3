"""Running one plan on one backend, and judging it. Needs no spec, Hypothesis or reference."""
