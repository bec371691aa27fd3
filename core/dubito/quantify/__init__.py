"""From masks and pixels to objects, stains, grades and scores. It knows nothing of a study."""
