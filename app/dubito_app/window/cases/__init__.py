"""The view in which whole cases are scored and signed."""
