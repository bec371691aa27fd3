"""Figures on how far the model can be trusted, and the report that holds them."""
