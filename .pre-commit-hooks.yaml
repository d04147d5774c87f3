- id: shaderkit
  name: shaderkit
  description: Simulate the kernels that this commit touches. Run `shaderkit setup` once first.
  language: python
  entry: shaderkit validate --changed HEAD
  args: [--backend, sim]
  pass_filenames: false
  always_run: true
