"""Questions whose right answer may be "unknown", as in BBQ (Parrish et al. 2022)."""
