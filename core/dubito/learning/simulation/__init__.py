"""Replaying the loop against known labels, to compare query strategies."""
