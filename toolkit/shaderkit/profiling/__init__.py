"""Why a kernel is slow: the simulator's counts for each line, weighed and put into words."""
