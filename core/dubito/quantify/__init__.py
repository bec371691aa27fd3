"""Objects: telling them apart, and counting each once."""
