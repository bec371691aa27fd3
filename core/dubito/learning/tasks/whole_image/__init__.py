"""The `classify` and `multilabel` tasks."""
