"""Scripted models and servers: the controls and faults that tests need."""
