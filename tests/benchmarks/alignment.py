"""How often the tissue aligns two sections, and whether it ever aligns the wrong ones.

python -m tests.benchmarks.alignment [--dev]

No real serial sections are at hand. Each real section is paired with copies of itself that are
turned, shifted, resized, bent, faded and torn, and with every other section.
"""

import sys
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from dubito.geometry import Rect
from dubito.images.alignment import match_sections, section_in
from dubito.images.files import open_image
from tests.benchmarks.harness import DATA

SIDE, COPIES = 700, 6
BEND, NEAR = 0.01, 0.05
"""These two are shares of a section's width: its bending's RMS, and the error that still helps."""


def real_sections():
    slides = "CMU-1-Small-Region.svs", "aperio-jp2k-ycbcr.svs", "dicom-wsi-tcga/slide.dcm"
    paths = [DATA / "formats" / "wsi" / name for name in slides]
    for path in (*paths, *sorted((DATA / "ihc-her2" / "images").iterdir())):
        pixels = open_image(path).overview(0, 2 * SIDE)[0]
        shrink = SIDE / max(pixels.shape)
        yield cv2.resize(pixels, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)


def next_section(pixels, rng):
    """A copy, the matrix that takes the original's points to it, and its pixel's size."""
    glass, pixel = np.percentile(pixels, 95, axis=(0, 1)), rng.uniform(0.7, 1.4)
    faded = glass * (pixels / glass).mean(2, keepdims=True) ** rng.uniform(0.5, 1.2, 3)
    rows, columns = np.nonzero(pixels.min(2) < glass.min() - 30)
    torn = rng.integers(len(rows))
    cv2.circle(faded, (int(columns[torn]), int(rows[torn])), SIDE // 8, glass.tolist(), -1)
    height, width = pixels.shape[:2]
    bend = cv2.resize(rng.normal(0, BEND * SIDE, (5, 5, 2)), (width, height))
    grid = (np.dstack(np.mgrid[:height, :width][::-1]) + bend).astype(np.float32)
    bent = cv2.remap(faded, grid, None, cv2.INTER_LINEAR, borderValue=glass.tolist())
    side = round(1.7 * SIDE / pixel)
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(0, 360), 1 / pixel)
    matrix[:, 2] += side * rng.uniform(0.45, 0.55, 2) - (width / 2, height / 2)
    moved = cv2.warpAffine(bent, matrix, (side, side), borderValue=glass.tolist())
    return moved.clip(0, 255).astype(np.uint8), matrix, pixel


def as_section(pixels, pixel, scratch):
    cv2.imwrite(str(path := scratch / "section.tif"), pixels[..., ::-1])
    return section_in(open_image(path), 0, Rect.of_shape(pixels.shape), (pixel, pixel))


def main(scratch):
    pictures = list(real_sections())[0 if "--dev" in sys.argv else 1 :: 2]
    sections, rng = [as_section(p, 1, scratch) for p in pictures], np.random.default_rng(0)
    errors = []
    for pixels, section in zip(pictures, sections, strict=True):
        points = np.argwhere(section.tissue.mask)[::997, ::-1] * section.tissue.downsample
        for _ in range(COPIES):
            copy, matrix, pixel = next_section(pixels, rng)
            found, is_matched = match_sections(section, as_section(copy, pixel, scratch))
            if is_matched:
                off = [found.carry(p) - matrix @ (*p, 1) for p in points]
                errors.append(np.linalg.norm(off, axis=1).mean() * pixel / SIDE)
    strangers = [match_sections(*pair).is_matched for pair in combinations(sections, 2)]
    print(f"Aligned {len(errors)} of {COPIES * len(sections)} copies of {len(sections)} sections.")
    print(f"Of those, {sum(e > NEAR for e in errors)} were off by more than {NEAR:.0%}.")
    print("Error, median and worst: {:.1%} and {:.1%}".format(*np.percentile(errors, [50, 100])))
    print(f"Aligned {sum(strangers)} of {len(strangers)} pairs of unrelated sections.")


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        main(Path(name))
