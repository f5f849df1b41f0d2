"""Keeping a generator within a policy."""
