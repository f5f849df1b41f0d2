"""Trying remedies for what an audit found, and proving that they work."""
