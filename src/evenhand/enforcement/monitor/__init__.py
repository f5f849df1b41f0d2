"""Checking a trace against a policy, in one pass and flat memory."""
