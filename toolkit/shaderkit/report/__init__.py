"""Reports, one file a format. They are made from results alone, and know nothing of devices."""
