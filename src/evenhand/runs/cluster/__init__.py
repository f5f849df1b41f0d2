"""Spreading a run's work over Ray. Nothing here is imported unless that is asked for."""
