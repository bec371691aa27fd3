"""An item's history, and settling a disagreement."""
