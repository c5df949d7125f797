"""Verdicts going into the database, and coming out of it."""
