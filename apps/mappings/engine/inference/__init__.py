"""Working out a mapping from a sample: which spans are turns, and where their texts and ids are."""
