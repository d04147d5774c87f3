"""The checks and counters, each a subscriber to the events of a running shader."""
