"""Labelled images, and tissue taken apart so that it can be stained again."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from scipy import ndimage
from skimage.measure import regionprops

from dubito.exchange.masks.files import read_mask
from dubito.images.files import open_image
from dubito.models.segmentation.stain_augmentation import density
from starter_data.textures import blurred, log_uniform, wobbled

DIAMETER = 22
"""Tissue is kept with nuclei of about so many pixels across."""
PLANE_UNIT = 80
_MIN_SOLIDITY = 0.88


@dataclass(frozen=True, kw_only=True)
class Section:
    objects: np.ndarray
    """uint16 ids of the nuclei."""
    pixels: np.ndarray | None = None
    """uint8 (H, W, 1 or 3). Drawn tissue has none."""
    planes: np.ndarray | None = None
    """uint8 (H, W, 3) chromatin, cytoplasm and membranes, each usually about `PLANE_UNIT`."""
    clumps: tuple[int, ...] = ()
    """The objects that may be several nuclei."""


def as_planes(chromatin: np.ndarray, cytoplasm: np.ndarray, membranes: np.ndarray) -> np.ndarray:
    return (PLANE_UNIT * np.dstack([chromatin, cytoplasm, membranes])).clip(0, 255).astype(np.uint8)


def cells_around(objects: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """The id of the nearest nucleus within `reach`, and the distance to it."""
    distance, nearest = ndimage.distance_transform_edt(objects == 0, return_indices=True)
    return objects[tuple(nearest)] * (distance <= reach), distance.astype(np.float32)


def membranes_of(rng: Generator, cells: np.ndarray) -> np.ndarray:
    edges = cv2.morphologyEx(cells, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
    lines = blurred(edges, log_uniform(rng, 0.5, 1.5))
    return wobbled(rng, lines / max(lines.max(), 0.1), 7, rng.uniform(0.5, 1.5))


def labelled_images(folder: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Names, pixels and object ids, from `images` and `masks`."""
    for path in sorted((folder / "images").iterdir()):
        source = open_image(path)
        objects = read_mask(folder / "masks" / f"{path.stem}.png").codes[0].astype(np.uint16)
        if objects.any():
            yield path.stem, source.read(0, source.info.bounds), objects


def microscopy(folder: Path) -> list[Section]:
    return [Section(objects=ids, pixels=pixels) for _, pixels, ids in labelled_images(folder)]


def tissue(folder: Path, rng: Generator, has_clumps: bool = False) -> list[Section]:
    """H&E fields. Those whose names agree up to the last "_" share their white."""
    sections = []
    for _, group in groupby(labelled_images(folder), lambda found: found[0].rpartition("_")[0]):
        fields = [(pixels, objects) for _, pixels, objects in group]
        whites = [np.percentile(pixels[::3, ::3], 99.5, axis=(0, 1)) for pixels, _ in fields]
        gain = (250 / np.percentile(whites, 90, axis=0)).astype(np.float32)
        sections += [_taken_apart(gain * pixels, ids, rng, has_clumps) for pixels, ids in fields]
    return sections


def _taken_apart(
    pixels: np.ndarray, objects: np.ndarray, rng: Generator, has_clumps: bool
) -> Section:
    areas = np.bincount(objects.ravel())[1:]
    zoom = np.clip(DIAMETER / (2 * np.sqrt(np.median(areas[areas > 0]) / np.pi)), 0.5, 0.8)
    pixels = cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA).clip(0, 255)
    objects = cv2.resize(objects, pixels.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    red, green, _ = np.moveaxis(density(pixels), 2, 0)
    inside = objects > 0
    chromatin = red / max(np.median(red[inside]), 0.1)
    cytoplasm = green / max(np.percentile(green[~inside], 75), 0.1)
    cells, _ = cells_around(objects, rng.uniform(5, 14))
    regions = regionprops(objects) if has_clumps else []
    return Section(
        objects=objects,
        pixels=pixels.astype(np.uint8),
        planes=as_planes(chromatin, cytoplasm, membranes_of(rng, cells) * cytoplasm.clip(0, 1)),
        clumps=tuple(region.label for region in regions if region.solidity < _MIN_SOLIDITY),
    )
