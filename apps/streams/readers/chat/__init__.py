"""Chat logs: files of messages or turns that no tracing tool wrote."""
