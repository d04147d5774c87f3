"""Finds accesses to one place that nothing orders."""
