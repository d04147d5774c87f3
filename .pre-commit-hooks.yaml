- id: shaderkit
  name: shaderkit
  description: Simulate the kernels that the files touch. Run `shaderkit setup` once first.
  language: python
  entry: python -P -m shaderkit.cli.hook
  args: [--backend, sim]
  always_run: true # a commit that only deletes an include has no file to pass
  require_serial: true # one run uses all cores
