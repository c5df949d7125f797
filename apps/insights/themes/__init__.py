"""Failure reasons, grouped into a few named themes."""
