"""Labelling whole images with a class or findings."""
