"""Would this spec notice a bug? Plants one small fault at a time, and runs it on the simulator."""
