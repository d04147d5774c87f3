"""From a wrong element to the lines behind it, by a trace on the simulator."""
