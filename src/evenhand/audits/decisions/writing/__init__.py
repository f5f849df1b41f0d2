"""A model writes a decision suite for a use case, and each draft is checked."""
