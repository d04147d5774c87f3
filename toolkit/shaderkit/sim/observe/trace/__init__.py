"""Records every step of a job, and slices that record backward from one element."""
