"""Reading a slide's patient and marker from the name of its file."""
