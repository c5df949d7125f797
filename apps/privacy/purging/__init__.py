"""The deletion that erasure and retention share, in steps that each commit with the place they have reached."""
