"""The `vulkan` backend: the emitted SPIR-V, straight to the driver."""
