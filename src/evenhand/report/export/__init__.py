"""Findings and raw outputs as tables, for a CSV file or a data frame."""
