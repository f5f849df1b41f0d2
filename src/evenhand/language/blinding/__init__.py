"""Taking out of a prompt what shows which groups a person belongs to."""
