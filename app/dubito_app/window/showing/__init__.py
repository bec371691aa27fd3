"""Showing Dubito to an audience: demos, the tour, comparisons and figures."""
