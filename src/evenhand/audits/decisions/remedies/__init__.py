"""Choosing a remedy for a decision run by successive halving, and confirming it on a holdout."""
