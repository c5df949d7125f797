"""A mapping suggested by the project's model. It is previewed, and never saved here."""
