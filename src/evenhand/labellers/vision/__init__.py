"""Perceived attributes of the people in a picture."""
