"""Dubito's library: images, studies, models and the learning loop, with no user interface."""

NOT_A_DEVICE = "For research and teaching. Not a medical device."
