"""Repairing the functions that a code audit found biased."""
