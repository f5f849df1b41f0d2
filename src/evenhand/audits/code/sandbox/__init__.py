"""The only places where examined code runs."""
