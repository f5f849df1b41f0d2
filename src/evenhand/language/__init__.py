"""Who a text is about: finding their name and pronouns, and writing someone else in their place."""
