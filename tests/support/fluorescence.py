"""Generated fluorescence whose nuclei and markers are known."""

import cv2
import numpy as np
from skimage.segmentation import expand_labels, find_boundaries

from tests.support.pixel_formats import ome
from tests.support.synthetic import crowd, save

PANEL = "CD3", "Keratin", "DAPI", "Blank"


def stains(seed=0, shape=(128, 128)):
    """uint16 planes by name, of which the nuclear one is the dimmest; nuclei; and their classes.

    Cells of class 2 have CD3 in their nucleus and around it.
    """
    rng = np.random.default_rng(seed)
    grey, nuclei = crowd(seed, shape)
    cells = expand_labels(nuclei, 6)
    classes = np.array([0, *rng.integers(1, 3, nuclei.max())])
    planes = {
        "CD3": 9000 * cv2.blur(np.float32(classes[cells] == 2), (3, 3)),
        "Keratin": 30000 * cv2.blur(np.float32(find_boundaries(cells)), (3, 3)),
        "Blank": np.zeros(shape),
    }
    noisy = {name: 500 + plane + rng.normal(0, 80, shape) for name, plane in planes.items()}
    planes = noisy | {"DAPI": grey}
    return {name: planes[name].astype(np.uint16) for name in PANEL}, nuclei, classes[nuclei]


def stack(planes, names=PANEL):
    return np.dstack([planes[name] for name in names])


def write_panel(path, seed=0, names=PANEL, shape=(128, 128)):
    """An OME-TIFF, with a mask of its classes in `masks/` beside its folder."""
    planes, nuclei, classes = stains(seed, shape)
    path.parent.mkdir(parents=True, exist_ok=True)
    ome(path, stack(planes, names), list(names))
    save(path.parents[1] / "masks" / f"{path.stem}.png", classes.astype(np.uint8))
    return planes, nuclei, classes
