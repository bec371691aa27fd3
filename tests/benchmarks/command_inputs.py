"""Real images, masks and tables for `commands`, at a usual size times a factor."""

import csv
import shutil
from itertools import cycle, islice, product

import numpy as np
from PIL import Image

from tests.benchmarks.harness import DATA
from tests.support.microarrays import pasted_array

NUCLEI, XRAYS, FIELDS, ARRAYS = 20, 100, 2, 1
_SPECIMENS = DATA / "ki67-specimens"


def write_inputs(folder, times):
    _nuclei(folder, NUCLEI * times)
    _xrays(folder, XRAYS * times)
    _fields(folder, FIELDS * times)
    _arrays(folder, ARRAYS * times)


def _nuclei(folder, count):
    """Those of 256 × 256 pixels. Half of them have masks."""
    paths = sorted((DATA / "nuclei/train/images").iterdir())
    paths = [path for path in paths if Image.open(path).size == (256, 256)][:count]
    masks = [next((DATA / "nuclei/train/masks").glob(f"{p.stem}.*")) for p in paths[::2]]
    _copy(paths, folder / "nuclei")
    _copy(masks, folder / "drawn")


def _xrays(folder, count):
    """Half of them have labels, and a second rater differs on every tenth of those."""
    rows = _rows(DATA / "chest-xray/labels.csv")[:count]
    _copy([DATA / "chest-xray/images" / row["file"] for row in rows], folder / "xrays")
    _write(folder / "patients.csv", ["file", "patient"], rows)
    _write(folder / "labels.csv", ["file", "label"], rows[::2])
    second = [row if k % 10 else row | {"label": "viral"} for k, row in enumerate(rows[::2])]
    _write(folder / "second.csv", ["file", "label"], second)


def _fields(folder, count, size=(1056, 752)):
    """Corners of the 15 specimens, all of one size, with their regions and marked cells."""
    paths = sorted((_SPECIMENS / "images").iterdir())
    paths = [path for path in paths if np.greater_equal(Image.open(path).size, size).all()]
    marks, cells = _rows(_SPECIMENS / "points.csv"), []
    for name in ("fields", "regions"):
        (folder / name).mkdir()
    for number, (is_mirrored, path) in enumerate(islice(cycle(product((0, 1), paths)), count)):
        stem = f"P{number:03}_Ki67"
        for source, target in (
            (path, folder / "fields" / f"{stem}.jpg"),
            (_SPECIMENS / "regions" / f"{path.stem}.png", folder / "regions" / f"{stem}.png"),
        ):
            pixels = np.asarray(Image.open(source).crop((0, 0, *size)))
            if target.suffix == ".jpg" or number % 2 == 0:
                Image.fromarray(pixels[:, ::-1] if is_mirrored else pixels).save(target, quality=95)
        for mark in marks:
            x, y = float(mark["x"]), float(mark["y"])
            if mark["file"] == path.name and x < size[0] and y < size[1]:
                cells.append(mark | {"file": f"{stem}.jpg", "x": size[0] - x if is_mirrored else x})
    _write(folder / "points.csv", ["file", "x", "y", "label"], cells)


def _arrays(folder, count):
    """Discs of real tissue, pasted on glass."""
    pictures = [np.asarray(Image.open(path)) for path in sorted(_SPECIMENS.glob("images/*"))]
    (folder / "arrays").mkdir()
    for number in range(count):
        pixels = pasted_array(0, [pictures[number % len(pictures)]], (4, 5), 240 - number).pixels
        Image.fromarray(pixels).save(folder / "arrays" / f"{number}.jpg", quality=95)


def _copy(paths, folder):
    folder.mkdir(parents=True)
    for path in paths:
        shutil.copy(path, folder)


def _rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def _write(path, columns, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
