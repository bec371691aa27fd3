"""Nuclei images redrawn in stains that the starter's training data lacks. Masks stay true."""

import cv2
import numpy as np

from dubito.models.segmentation.stain_augmentation import DAB, EOSIN, HAEMATOXYLIN, colour, density


def restained(pixels: np.ndarray, objects: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Another look for uint8 (H, W, channels) pixels with object ids (H, W)."""
    inside = objects > 0
    grey = pixels.mean(2, dtype=np.float32)
    is_brightfield = grey[inside].mean() < np.median(grey[~inside])
    signal = density(grey) if is_brightfield else grey
    floor = np.percentile(signal[~inside], 5 if is_brightfield else 50)
    signal = ((signal - floor) / max(np.median(signal[inside]) - floor, 1e-3)).clip(0, 2)
    look = rng.choice(["H&E", "DAB", "grey", "dye"], p=[0.38, 0.44, 0.1, 0.08])
    if look == "dye":
        drawn = signal[..., None] * rng.uniform(60, 200) * rng.permutation([1, rng.random(), 0.05])
    elif look == "grey":
        drawn = colour(signal[..., None] * rng.uniform(0.3, 1) + rng.uniform(0.05, 0.3))
    else:
        drawn = colour(_section(signal, objects, look == "DAB", is_brightfield, rng))
    drawn = np.atleast_3d(cv2.GaussianBlur(drawn, (0, 0), rng.uniform(0.3, 0.9)))
    return (drawn + rng.normal(0, rng.uniform(0.5, 4), drawn.shape)).clip(0, 255).astype(np.uint8)


def on_glass(
    pixels: np.ndarray, objects: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Stained pixels and their objects, mostly or wholly replaced by a scanner's bare glass."""
    shape = objects.shape
    bare = _noise(shape, 50, rng) < rng.uniform(0.3, 3)
    glass = rng.uniform(205, 252) + rng.normal(0, 2, 3) + rng.normal(0, 0.3, (*shape, 3))
    for size in (0.5, 2, 20):
        glass += rng.uniform(0, 1.3) * _noise(shape, size, rng)[..., None]
    share = cv2.GaussianBlur(bare.astype(np.float32), (0, 0), 1)[..., None]
    drawn = (share * glass + (1 - share) * pixels).clip(0, 255).astype(np.uint8)
    stored = cv2.imencode(".jpg", drawn, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 96))])[1]
    return np.asarray(cv2.imdecode(stored, cv2.IMREAD_COLOR)), objects * ~bare


def _section(
    signal: np.ndarray, objects: np.ndarray, is_ihc: bool, is_tissue: bool, rng: np.random.Generator
) -> np.ndarray:
    """The optical density of a stained section. Cells in a dish are given tissue to lie in."""
    shape, count = signal.shape, objects.max() + 1
    inside = cv2.GaussianBlur((objects > 0).astype(np.float32), (0, 0), 1)
    own = cv2.dilate(objects.astype(np.uint16), np.ones((3, 3), np.uint8))
    chromatin = np.exp(rng.uniform(0, 0.35) * _noise(shape, rng.uniform(0.7, 2), rng))
    nuclear = signal ** rng.uniform(0.6, 1) * chromatin
    nuclear *= 1 + inside * (np.exp(rng.normal(0, 0.25, count))[own] - 1)
    # Some nuclei are pale within a dark rim.
    depth = cv2.GaussianBlur(inside, (0, 0), 2) ** 6
    nuclear *= 1 - depth * (rng.uniform(-0.5, 0.7, count).clip(0) * (rng.random() < 0.5))[own]
    tissue = signal * (1 - 0.6 * inside) if is_tissue else _tissue(shape, rng) * (1 - 0.7 * inside)
    if is_tissue:
        nuclear *= 1 - rng.uniform(0, 0.6) * (1 - inside)
    blue = 0.17 * 7 ** rng.random() if is_ihc else rng.uniform(0.7, 2.2)
    amounts = [blue * (nuclear + rng.uniform(0, 0.35) * tissue)]
    if is_ihc:
        positive = rng.random(count) < rng.uniform(0.05, 0.8)
        brown = (positive * rng.uniform(0.4, 3.2, count))[own] * (own > 0)
        haze = rng.uniform(0, 0.4) * (rng.random() < 0.5) * tissue
        amounts += [
            rng.uniform(0, 0.1) * tissue,
            cv2.GaussianBlur(brown, (0, 0), 1) * nuclear + haze,
        ]
    else:
        amounts += [rng.uniform(0.3, 1.3) * (tissue + 0.3 * inside), np.zeros(shape)]
    stains = np.array([HAEMATOXYLIN, EOSIN, DAB]) + rng.normal(0, 0.05, (3, 3))
    stains[0] += rng.uniform(-0.25, 0.1) * np.array([-0.5, 1, 0.5]) * (1 if is_ihc else -1)
    stains[1] += rng.random() * np.array([0.2, -0.1, 0.35])
    glass = rng.uniform(0.02, 0.35) + rng.normal(0, 0.02, 3)
    return np.dstack(amounts) @ stains.clip(0) + glass


def _tissue(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Cytoplasm with grain, fibres and gaps, about 1 where there is any."""
    gaps = 1 / (1 + np.exp(-5 * (_noise(shape, rng.uniform(4, 16), rng) + rng.uniform(0.3, 2))))
    fibres = np.exp(-8 * _noise(shape, rng.uniform(3, 8), rng) ** 2) * rng.uniform(-0.6, 0.8)
    grain = 0.2 * _noise(shape, 1, rng) + 0.25 * _noise(shape, rng.uniform(2, 6), rng)
    return gaps * np.exp(grain + fibres)


def _noise(shape: tuple[int, ...], size: float, rng: np.random.Generator) -> np.ndarray:
    smooth = cv2.GaussianBlur(rng.standard_normal(shape, np.float32), (0, 0), size)
    return smooth / smooth.std()
