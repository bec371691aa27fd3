"""From stochastic passes to variance, entropy and DHC."""
