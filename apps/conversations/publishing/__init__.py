"""Conversations that an agent sends itself, a request at a time."""
