"""The titles and texts of learnings."""
