"""One package per audit, and the comparison of any two runs."""
