"""The store: images, items, labels, scores and model versions."""
