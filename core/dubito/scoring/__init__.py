"""Scoring a case: detecting its nuclei or areas, and ordering the cases for review."""
