"""Random numbers and patterns to draw with. Planes are float32."""

import cv2
import numpy as np
from numpy.random import Generator


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def chance(rng: Generator, probability: float) -> bool:
    return rng.random() < probability


def noise(rng: Generator, shape: tuple[int, ...], size: float, stretch: float = 1) -> np.ndarray:
    """Of spread about 1, in patches `size` pixels high and `stretch` times as wide."""
    rows, columns = shape[:2]
    coarse = int(rows / size) + 2, int(columns / size / stretch) + 2
    values = rng.standard_normal(coarse, np.float32)
    return 1.15 * cv2.resize(values, (columns, rows), interpolation=cv2.INTER_CUBIC)


def blurred(plane: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(plane.astype(np.float32, copy=False), (0, 0), sigma)


def ramp(plane: np.ndarray, low: float, high: float) -> np.ndarray:
    """0 below `low` and 1 above `high`."""
    return ((plane - low) / (high - low)).clip(0, 1)


def wobbled(rng: Generator, plane: np.ndarray, size: float, reach: float) -> np.ndarray:
    """Each part moved by about `reach` pixels, in waves of `size`."""
    y, x = np.indices(plane.shape, np.float32)
    x, y = (axis + reach * noise(rng, plane.shape, size) for axis in (x, y))
    return cv2.remap(plane, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
