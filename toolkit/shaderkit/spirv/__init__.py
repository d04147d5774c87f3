"""Read, write, reflect and rewrite SPIR-V modules."""
