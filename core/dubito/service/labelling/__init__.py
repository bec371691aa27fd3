"""Labelling: opening an item for a rater, changing its draft, submitting, and its history."""
