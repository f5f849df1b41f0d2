"""Suites: the scenarios to ask, and the people to ask them about."""
