"""The audit of what an editor of pictures does to different groups' portraits."""
