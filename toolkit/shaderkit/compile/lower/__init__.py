"""Passes over SPIR-V. Each keeps the meaning of the code or refuses."""
