"""The audited score: random frames, what a person counts in them, and the interval that follows."""
