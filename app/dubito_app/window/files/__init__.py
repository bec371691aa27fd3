"""Adding images, importing and exporting."""
