"""`-j`: a command's tasks, side by side in processes of their own."""
