"""The Team window, in which owners look after a study’s members and their work."""
