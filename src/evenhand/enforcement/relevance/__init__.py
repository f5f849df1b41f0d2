"""The relevance filter: which requests a rule governs. When in doubt, it leaves one alone."""
