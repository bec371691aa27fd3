"""Gestures as reversible patches on a label."""
