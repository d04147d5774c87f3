"""Runs the IR on numpy arrays. It judges nothing, and tells `events` what it does."""
