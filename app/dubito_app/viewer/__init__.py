"""The image viewer: a tile pyramid with overlays."""
