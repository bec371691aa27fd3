"""The loop that trains, checks, scores and chooses queries."""
