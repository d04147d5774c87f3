"""Follows undefined values from where they arise to where they matter."""
