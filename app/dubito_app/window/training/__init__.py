"""What the window shows of the learning loop."""
