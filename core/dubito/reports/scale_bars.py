"""The length of a scale bar."""

from math import floor, log10


def bar_length(longest: float, downsample: float, mpp: float | None) -> tuple[float, str]:
    """In drawn pixels, and in words: the greatest of 1, 2, 5, 10, 20, … units that fits."""
    per_pixel = (mpp or 1) * downsample
    power = 10.0 ** floor(log10(longest * per_pixel))
    length = max(step * power for step in (1, 2, 5) if step * power <= longest * per_pixel)
    if not mpp:
        return length / per_pixel, f"{length:g} px"
    return length / per_pixel, f"{length / 1000:g} mm" if length >= 1000 else f"{length:g} µm"
