"""How good a model and its labels are: audit figures, guarantees, label errors and agreement."""
