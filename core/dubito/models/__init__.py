"""Networks and their training, on plain arrays."""
