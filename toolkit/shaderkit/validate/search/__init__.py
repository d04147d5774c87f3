"""Searching for cases that break a kernel, and shrinking them."""
