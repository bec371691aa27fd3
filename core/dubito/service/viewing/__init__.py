"""Measuring, pointing, turning and comparing. None of it changes a label or a score."""
