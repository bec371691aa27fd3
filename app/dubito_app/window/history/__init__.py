"""What people have said of an item, and how far they agree."""
