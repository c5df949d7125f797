"""Reads from a provider into the inbox, one page at a time. A page and its cursor commit together."""
