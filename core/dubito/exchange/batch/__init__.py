"""Predicting on any number of files, in a run that can be shared out, killed and continued."""
