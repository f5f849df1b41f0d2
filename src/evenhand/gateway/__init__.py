"""The HTTP server that puts the enforcer in front of an OpenAI-compatible upstream."""
