"""Samples: up to 50 records, spread over time, each with the rest of its trace."""
