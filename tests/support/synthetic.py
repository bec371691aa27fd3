"""Small generated images whose right answers are known."""

import numpy as np
import tifffile
from PIL import Image

from dubito.study.records import LabelSubmission
from dubito.study.vocabulary import Origin, SelectionReason


def blobs(seed, shape=(64, 64)):
    """A noisy grey picture of bright discs, and their mask."""
    rng = np.random.default_rng(seed)
    y, x = np.indices(shape)
    mask = np.zeros(shape, bool)
    for _ in range(3):
        cy, cx = (rng.uniform(8, side - 8) for side in shape)
        mask |= (y - cy) ** 2 + (x - cx) ** 2 < rng.uniform(5, 9) ** 2
    pixels = 40 + 150 * mask + rng.normal(0, 10, shape)
    return pixels.clip(0, 255).astype(np.uint8), mask


def crowd(seed, shape=(128, 128)):
    """A grey picture of bright nuclei in touching pairs, and their object ids."""
    rng, (y, x) = np.random.default_rng(seed), np.indices(shape)
    centres = []
    for cy in range(20, shape[0] - 18, 38):
        for cx in range(20, shape[1] - 18, 38):
            angle, middle = rng.uniform(0, np.pi), np.add((cy, cx), rng.uniform(-1, 1, 2))
            half = 7 * np.array([np.sin(angle), np.cos(angle)])
            centres += [middle - half, middle + half]
    distances = np.array([np.hypot(y - cy, x - cx) for cy, cx in centres]) / 8.5
    nearest = distances.min(0)
    pixels = 10 + 150 * (1 - nearest**4).clip(0) ** 0.5 + rng.normal(0, 3, shape)
    return pixels.clip(0, 255).astype(np.uint8), (distances.argmin(0) + 1) * (nearest < 1)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def write_blobs(folder, count, first=0):
    """Writes `images/` and `masks/` under `folder`, and returns the images' paths."""
    paths = []
    for seed in range(first, first + count):
        pixels, mask = blobs(seed)
        paths.append(save(folder / "images" / f"blob{seed:03d}.png", pixels))
        save(folder / "masks" / f"blob{seed:03d}.png", mask.astype(np.uint8) * 255)
    return paths


def truth_of(item):
    """The mask that lies in `masks/` beside the item's `images/`, as class ids."""
    mask = np.asarray(Image.open(item.path.parents[1] / "masks" / item.path.name))
    return (mask[item.level0.slices] > 0).astype(np.int16)


def label(study, item_id, raster=None, choice=SelectionReason.IMPORT, amends=False):
    raster = truth_of(study.items.get(item_id)) if raster is None else raster
    study.labels.submit(
        item_id, LabelSubmission(raster, "test", Origin.DRAWN, choice, amends=amends)
    )


def dice(a, b):
    a, b = np.asarray(a) > 0, np.asarray(b) > 0
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def write_ome_set(folder):
    """One OME-TIFF of three frames, each in a file of its own."""
    folder.mkdir(exist_ok=True)
    parts = "".join(
        f'<TiffData FirstZ="{z}" PlaneCount="1">'
        f'<UUID FileName="{z}.ome.tif">urn:uuid:{z}</UUID></TiffData>'
        for z in range(3)
    )
    sizes = 'SizeX="64" SizeY="64" SizeZ="3" SizeC="1" SizeT="1"'
    image = f'<Image><Pixels DimensionOrder="XYZCT" Type="uint8" {sizes}>{parts}</Pixels></Image>'
    for z in range(3):
        description = f'<?xml version="1.0"?><OME UUID="urn:uuid:{z}">{image}</OME>'
        tifffile.imwrite(
            folder / f"{z}.ome.tif", blobs(z)[0], description=description, metadata=None
        )
