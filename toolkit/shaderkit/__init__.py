"""Translate, validate and benchmark GPU compute shaders."""

__version__ = "0.1.0"
