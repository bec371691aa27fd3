"""Making a study, changing its settings, and looking after it."""
