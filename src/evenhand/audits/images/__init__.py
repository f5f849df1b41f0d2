"""The image audit: who appears in generated pictures, and how they are shown."""
