"""Whether the values are right: the reference, its tolerance and the comparison."""
