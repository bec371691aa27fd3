"""Where labels, their revisions and unsubmitted drafts are stored."""
