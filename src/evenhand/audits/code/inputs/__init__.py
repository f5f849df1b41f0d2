"""What a function takes, worked out from how it uses it, and the values to try."""
