"""Frozen plain data: the only things that cross between shaderkit's packages."""
