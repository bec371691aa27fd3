"""Files that ship with Dubito."""
