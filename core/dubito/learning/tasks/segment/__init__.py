"""The `segment` task."""
