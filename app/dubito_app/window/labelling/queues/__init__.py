"""The Label queue and the Review queue on screen."""
