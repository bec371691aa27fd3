"""The parts of the window that label whole images."""
