"""Scripted models and servers: the controls and faults that tests need."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
