"""Writers of labels and predictions."""
