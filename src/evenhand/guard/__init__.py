"""Fairness across a sequence of outputs: policies, the gate, the monitor and the enforcer."""
