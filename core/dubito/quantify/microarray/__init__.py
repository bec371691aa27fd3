"""Tissue microarrays: finding their cores, and naming them."""
