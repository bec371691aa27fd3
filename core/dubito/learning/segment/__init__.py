"""The `segment` task: BRUNet, Dice plus cross-entropy, the mask’s DHC, and Dice."""
