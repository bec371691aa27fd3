"""Demos, the tour and presentation mode."""
