"""The overview of a study: a table, a grid and a map of all its items."""
