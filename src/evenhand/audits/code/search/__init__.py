"""Looking for two people who are alike but for one attribute, and get different results."""
