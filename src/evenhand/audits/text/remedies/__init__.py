"""Remedies for bias in free text: preference data, tuning and their rivals."""
