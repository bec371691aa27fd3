"""Bringing labels and regions into a study, and writing its contents out."""
