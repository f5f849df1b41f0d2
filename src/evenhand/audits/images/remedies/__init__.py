"""Remedies for who appears in pictures."""
