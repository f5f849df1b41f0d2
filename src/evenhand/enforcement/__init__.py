"""Fairness across a sequence of outputs: policies, relevance, the monitor and the enforcer."""
