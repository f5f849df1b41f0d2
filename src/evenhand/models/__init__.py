"""One small protocol per capability, and one adapter per provider."""
