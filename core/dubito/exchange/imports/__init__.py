"""Bringing images, labels, regions and patients into a study."""
