"""A shared study in the window: sharing, joining, and what passes between members."""
