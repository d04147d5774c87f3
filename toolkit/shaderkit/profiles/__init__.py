"""Classes of device that kernels must work on. The built-in ones are the files in data/."""
