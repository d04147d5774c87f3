"""The programs and drivers that pip cannot install: finding, running and installing them."""
