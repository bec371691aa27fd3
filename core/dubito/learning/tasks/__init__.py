"""What each task supplies to the loop: its model, training and predictions."""
