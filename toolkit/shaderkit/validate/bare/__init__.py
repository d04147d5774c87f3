"""Checks a shader that has no spec, on made-up launches."""
