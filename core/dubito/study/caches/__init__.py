"""Maps and features that can be computed again."""
