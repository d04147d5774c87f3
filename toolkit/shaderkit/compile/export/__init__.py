"""What `shaderkit compile` writes: file names, reflection, and batches of sources."""
