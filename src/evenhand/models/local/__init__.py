"""Hugging Face models, run in this process. Only `model` may be imported without torch."""
