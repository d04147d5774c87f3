"""Making and naming cases: shapes, seeds, saved failures and replay tokens."""
