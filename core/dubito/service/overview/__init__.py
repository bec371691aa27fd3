"""All of a study's items at once: listing, sorting, filtering, mapping and changing them."""
