"""Loading, saving and downloading models."""
