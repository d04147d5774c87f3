"""`compile --verify`: runs a source and its emitted files on the simulator, and compares them."""
