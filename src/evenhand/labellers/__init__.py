"""From an output to the groups that it is perceived to show."""
