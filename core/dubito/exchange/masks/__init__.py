"""Masks as image files, and what their values mean."""
