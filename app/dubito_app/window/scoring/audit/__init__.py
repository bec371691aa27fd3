"""A person's audit of a score: the frames, one by one, and what they show."""
