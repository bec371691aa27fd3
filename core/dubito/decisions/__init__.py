"""From probabilities to decisions: costs and thresholds, on arrays."""
