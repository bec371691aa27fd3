"""Reading and changing many items at once, for the overview."""
