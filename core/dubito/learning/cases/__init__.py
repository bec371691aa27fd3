"""Scoring whole cases: counting, grading, and the order in which they need a person."""
