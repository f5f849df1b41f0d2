"""The audit of logged decisions and scores: selection rates, impact ratios and error rates."""
