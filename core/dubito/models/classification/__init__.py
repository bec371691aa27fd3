"""HBNet, which gives a whole image its class or findings: its features, heads and training."""
