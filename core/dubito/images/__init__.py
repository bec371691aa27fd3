"""Image files as pixels, by region and scale."""
