"""Readers of other tools' annotation files."""
