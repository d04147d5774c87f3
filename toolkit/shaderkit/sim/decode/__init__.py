"""From SPIR-V to the IR, one file an instruction family."""
