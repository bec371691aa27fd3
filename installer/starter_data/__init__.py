"""What the starter learns from: three licensed sets, as they are and redrawn."""
