"""Generated nuclei of a known size."""

import cv2
import numpy as np

_ACROSS = 6
COUNT = _ACROSS**2


def nuclei(diameter, glowing=False):
    """`COUNT` mottled ovals of about that many pixels: violet on pink, or grey on black."""
    rng, drawn, pitch = np.random.default_rng(0), 48, 96
    mask = np.zeros((_ACROSS * pitch,) * 2, np.uint8)
    for cell in np.ndindex(_ACROSS, _ACROSS):
        centre = (np.add(cell, 0.5) * pitch + rng.uniform(-14, 14, 2)).tolist()
        cv2.ellipse(mask, (centre, (1.12 * drawn, drawn / 1.12), rng.uniform(0, 180)), 1, -1)
    mottle = cv2.GaussianBlur(rng.normal(0, 1, mask.shape), (0, 0), 3)
    density = cv2.GaussianBlur(mask * (1 + mottle) + 0.3 * mottle, (0, 0), 2)[..., None]
    ground, nucleus = np.array([[20], [170]] if glowing else [(225, 180, 210), (95, 65, 145)])
    pixels = (ground + density * (nucleus - ground)).clip(0, 255).astype(np.uint8)
    zoom = diameter / drawn
    return cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
