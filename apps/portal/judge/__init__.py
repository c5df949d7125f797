"""The page on which a project chooses its model and its rubric."""
