"""Files of cases: reading them, and dividing them into splits and parts."""
