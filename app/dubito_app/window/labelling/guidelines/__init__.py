"""The labelling guidelines: beside the classes, in full, and being written."""
