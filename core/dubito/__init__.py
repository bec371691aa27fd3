"""Dubito's library: images, studies, models and the learning loop, with no user interface."""
