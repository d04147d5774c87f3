"""From plans to findings: one plan at a time, or a search of all that a spec allows."""
