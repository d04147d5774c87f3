"""What `profile` counts on each line."""
