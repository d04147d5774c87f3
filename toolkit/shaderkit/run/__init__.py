"""Running a plan on a backend: compile its sources, bind its values, read the buffers back."""
