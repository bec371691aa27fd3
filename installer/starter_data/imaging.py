"""What comes between a section and its picture: flaws, the lamp, the lens and the file.

A flaw changes float32 optical densities (H, W, 3) in place, and returns what it hides.
"""

import cv2
import numpy as np
from numpy.random import Generator

from dubito.models.segmentation.stain_augmentation import colour
from starter_data.textures import blurred, chance, log_uniform, noise, ramp, wobbled

_INKS = np.array([[1, 1, 1], [1, 0.3, 0.7], [1, 0.7, 0.15], [0.15, 1, 0.9]], np.float32)
"""Black, green, blue and red."""
_CAPTIONS = "100 um", "50 um", "20x", "A", "B", "Ki-67", "200", "S26-0481"


def with_flaws(rng: Generator, densities: np.ndarray) -> np.ndarray:
    hidden = np.zeros(densities.shape[:2], bool)
    for flaw, probability in ((_fold, 0.025), (glass, 0.07), (_pen, 0.035), (_dust, 0.03)):
        if chance(rng, probability):
            hidden |= flaw(rng, densities)
    return hidden


def _band(rng: Generator, shape: tuple[int, ...], width: float) -> np.ndarray:
    """1 within a wavy band that crosses the picture."""
    y, x = np.indices(shape, np.float32)
    angle, (middle_y, middle_x) = rng.uniform(0, np.pi), rng.uniform(0, shape)
    across = (x - float(middle_x)) * float(np.cos(angle)) + (y - float(middle_y)) * float(
        np.sin(angle)
    )
    across = wobbled(rng, across, 40, 4) + rng.uniform(0, 1.5) * noise(rng, shape, 5)
    return ramp(width / 2 - abs(across), -1, 1)


def glass(rng: Generator, densities: np.ndarray) -> np.ndarray:
    shape = densities.shape[:2]
    bare = _band(rng, shape, log_uniform(rng, 50, 900))
    densities *= 1 - bare[..., None]
    densities += rng.uniform(0, 0.008) * noise(rng, shape, log_uniform(rng, 2, 30))[..., None]
    return bare > 0.5


def _fold(rng: Generator, densities: np.ndarray) -> np.ndarray:
    """Three layers of tissue, out of focus, in which no nucleus can be told."""
    fold = _band(rng, densities.shape[:2], rng.uniform(8, 50))
    layers = densities + densities[::-1] + densities[:, ::-1]
    layers = rng.uniform(1, 1.8) * (blurred(layers, rng.uniform(2, 4)) + layers.mean((0, 1))) / 2
    densities += fold[..., None] * (layers - densities)
    return fold > 0.5


def _pen(rng: Generator, densities: np.ndarray) -> np.ndarray:
    shape = densities.shape[:2]
    stroke = blurred(_band(rng, shape, log_uniform(rng, 8, 250)), log_uniform(rng, 0.5, 4))
    uneven = np.exp(rng.uniform(0.1, 0.5) * noise(rng, shape, log_uniform(rng, 3, 25)))
    ink = log_uniform(rng, 1.2, 5) * (_INKS[rng.integers(len(_INKS))] + rng.uniform(0, 0.15, 3))
    densities += stroke[..., None] * (blurred(densities, 4) - densities)
    densities += (stroke * uneven)[..., None] * ink.astype(np.float32)
    return stroke > 0.5


def _dust(rng: Generator, densities: np.ndarray) -> np.ndarray:
    """Ragged, colourless specks."""
    shape = densities.shape[:2]
    specks = ramp(noise(rng, shape, 9) + 0.7 * noise(rng, shape, 2), 2.7, 3)
    densities += log_uniform(rng, 0.5, 4) * specks[..., None]
    return np.zeros(shape, bool)


def photographed(rng: Generator, densities: np.ndarray) -> np.ndarray:
    """uint8 RGB: dim or tinted, sharpened or out of focus, and often with raised contrast."""
    if chance(rng, 0.3):
        astray = ramp(noise(rng, densities.shape, rng.uniform(15, 60)), 0, 1)[..., None]
        densities = densities + astray * (blurred(densities, rng.uniform(1, 2)) - densities)
    ground = rng.uniform(-0.06, 0.16) + rng.normal(0, 0.015, 3)
    if chance(rng, 0.15):
        ground += rng.uniform(0, 0.6)
    if chance(rng, 0.2):
        ground += rng.normal(0, 0.05, 3) + rng.uniform(-0.08, 0.25) * np.array([0, 0.1, 1])
    pixels = colour(densities + ground.astype(np.float32))
    black = rng.uniform(-30, 50) if chance(rng, 0.4) else 0
    pixels = (pixels - black) * (255 / (255 - black))
    if chance(rng, 0.3):
        pixels += rng.uniform(0, 1.5) * (pixels - blurred(pixels, 1))
    else:
        pixels = blurred(pixels, log_uniform(rng, 0.3, 1.3))
    pixels += log_uniform(rng, 0.4, 4) * rng.standard_normal((*pixels.shape[:2], 1), np.float32)
    return pixels.clip(0, 255).astype(np.uint8)


def with_marks(rng: Generator, pixels: np.ndarray) -> np.ndarray:
    """Draws a frame, a scale bar or a caption on uint8 pixels. Returns what it hides."""
    side, marks = len(pixels), np.zeros(pixels.shape[:2], np.uint8)
    x, y = (int(k) for k in rng.integers(0, side, 2))
    match rng.integers(4):
        case 0:
            marks[: int(log_uniform(rng, 1, 12))] = 255
        case 1:
            marks[y : y + int(log_uniform(rng, 1, 2 * side))] = 255
        case 2:
            marks[y : y + int(rng.integers(2, 12)), x // 2 : x // 2 + rng.integers(35, 200)] = 255
        case _:
            font, size = int(rng.choice([0, 2, 3])), log_uniform(rng, 0.4, 1.4)
            text, thickness = str(rng.choice(_CAPTIONS)), int(rng.integers(1, 4))
            cv2.putText(marks, text, (x // 2, y), font, size, 255, thickness, cv2.LINE_AA)
    cover = np.rot90(marks, int(rng.integers(4)))[..., None] / np.float32(255)
    ink = 255 if chance(rng, 0.25) else rng.uniform(0, 40)
    pixels[:] = pixels * (1 - cover) + ink * cover
    return cover[..., 0] > 0.5


def compressed(rng: Generator, pixels: np.ndarray) -> np.ndarray:
    stored = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 98))])[1]
    return np.asarray(cv2.imdecode(stored, cv2.IMREAD_COLOR))
