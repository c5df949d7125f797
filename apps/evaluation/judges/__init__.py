"""What each judge is asked and which answers are accepted. Nothing here stores a verdict."""
