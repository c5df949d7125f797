"""The review queue, and what its labels say."""
