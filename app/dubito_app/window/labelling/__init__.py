"""The view in which items are labelled."""
