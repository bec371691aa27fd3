"""Which items train, tune and audit a model, so that no patient does two of these."""
