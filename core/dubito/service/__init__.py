"""The use cases, each written once, for the window, the commands and the public API."""
