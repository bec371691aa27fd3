"""The use cases of a team, and what each member may see."""
