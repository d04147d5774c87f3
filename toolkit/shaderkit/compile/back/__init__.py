"""Back ends: one adapter a target, each starting from SPIR-V."""
