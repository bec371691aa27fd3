"""What a study keeps of the team that shares it."""
