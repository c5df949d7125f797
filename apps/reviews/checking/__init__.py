"""Scores the configured judge on a file of sessions or pairs whose answers are known."""
