"""Choosing what the Label queue asks for: the acquisition step of active learning."""
