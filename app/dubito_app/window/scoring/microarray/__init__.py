"""Finding, checking and naming the cores of a tissue microarray."""
