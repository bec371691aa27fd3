"""The view in which cases are scored and signed."""
