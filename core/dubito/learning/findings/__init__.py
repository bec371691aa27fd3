"""The `classify` and `multilabel` tasks, whose labels speak of a whole image."""
