"""Racing remedies for a decision run, and confirming the winner on other scenarios."""
