"""The parts of the window that paint and show masks."""
