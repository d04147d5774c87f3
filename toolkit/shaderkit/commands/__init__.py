"""Each command from start to end, as a function that gives a report and prints nothing."""
