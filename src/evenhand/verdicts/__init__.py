"""The rules for `pass`, `fail` and `inconclusive`, which every audit shares."""
