"""The score step: from observations to findings, and from findings to a summary."""
