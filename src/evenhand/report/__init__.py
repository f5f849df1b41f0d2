"""Summaries for people: the terminal and the HTML report."""
