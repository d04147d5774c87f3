"""Front ends: one adapter a source language, each ending in SPIR-V."""
