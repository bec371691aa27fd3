"""Telling tumour from other tissue by its nuclei, as people’s strokes and outlines teach."""
