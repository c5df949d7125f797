"""Channels, and the delivery of notices to them."""
