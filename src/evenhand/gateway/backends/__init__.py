"""Keeping the ledger in step with the stored state."""
