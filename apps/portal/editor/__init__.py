"""The live mapping editor. Unsaved edits travel with the form, so the server keeps nothing between requests."""
