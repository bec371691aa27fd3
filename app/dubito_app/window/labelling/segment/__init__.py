"""Labelling with masks."""
