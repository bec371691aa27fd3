"""What people add to images as they look at them. None of it changes a label or a score."""
