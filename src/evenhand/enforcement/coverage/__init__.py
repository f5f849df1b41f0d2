"""Which combinations of groups have appeared together, and how to get the rest."""
