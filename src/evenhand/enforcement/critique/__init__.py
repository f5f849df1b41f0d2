"""Judging and revising single texts against a constitution."""
