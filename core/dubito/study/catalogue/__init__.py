"""The images of a study, and the items that they are cut into."""
