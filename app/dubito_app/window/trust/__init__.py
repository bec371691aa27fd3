"""The parts of the window that say when the model can be left alone."""
