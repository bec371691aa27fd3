"""When the model can be left alone: evidence, guarantees and suspected labels."""
