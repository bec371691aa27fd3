"""Generated slides and DICOM files, as scanners and archives would write them."""

from functools import cache
from math import ceil

import cv2
import imagecodecs
import numpy as np
import tifffile
from pydicom import Dataset, FileMetaDataset, uid

GLASS = 244
PATIENT_NAME, PATIENT_ID = "Placeholder^Name", "HOSPITAL-4711"


def stained(shape, seed=0, radius=6):
    """Pink tissue with dark nuclei, and their mask."""
    rng = np.random.default_rng(seed)
    mask = np.zeros(shape, np.uint8)
    for y, x in rng.integers(0, shape, (shape[0] * shape[1] // (30 * radius**2), 2)):
        cv2.circle(mask, (int(x), int(y)), radius, 1, -1)
    colours = np.array([(225, 160, 200), (80, 50, 130)])
    return (colours[mask] + rng.normal(0, 4, (*shape, 1))).clip(0, 255).astype(np.uint8), mask


def _aperio(mpp):
    return "Aperio Image Library v12\n(256x256) JPEG/RGB" + f"|MPP = {mpp}" * bool(mpp)


def write_slide(path, pixels, mpp=0.5, compression="zlib"):
    """An SVS with levels reduced 1 and 4 times."""
    path.parent.mkdir(parents=True, exist_ok=True)
    small = cv2.resize(
        pixels, (pixels.shape[1] // 4, pixels.shape[0] // 4), interpolation=cv2.INTER_AREA
    )
    with tifffile.TiffWriter(path) as file:
        for level in (pixels, small):
            file.write(
                level,
                tile=(256, 256),
                compression=compression,
                description=_aperio(mpp),
                metadata=None,
            )
    return path


def write_offset_slide(path, pixels, origin):
    """A Leica SCN, whose scanned area begins at `origin`. A pixel is 500 nm."""
    height, width = pixels.shape[:2]
    x, y = origin
    description = f"""<?xml version="1.0"?>
    <scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">
    <collection sizeX="{500 * (x + width + 100)}" sizeY="{500 * (y + height + 100)}"><image>
    <pixels sizeX="{width}" sizeY="{height}">
    <dimension sizeX="{width}" sizeY="{height}" r="0" ifd="0"/></pixels>
    <view sizeX="{500 * width}" sizeY="{500 * height}" offsetX="{500 * x}" offsetY="{500 * y}"/>
    <scanSettings><objectiveSettings><objective>20</objective></objectiveSettings>
    <illuminationSettings><illuminationSource>brightfield</illuminationSource>
    </illuminationSettings></scanSettings></image></collection></scn>"""
    tifffile.imwrite(
        path,
        pixels,
        tile=(256, 256),
        description=description,
        metadata=None,
        resolution=(20000, 20000),
        resolutionunit="CENTIMETER",
    )
    return path


def write_huge_slide(path, width, height, mpp=0.25):
    """An SVS of any size, with an oval of tissue, whose tiles repeat a few JPEGs."""

    @cache
    def encoded(downsample, kind):
        pixels = np.full((256, 256, 3), GLASS, np.uint8)
        if kind:
            pixels = stained((256, 256), kind, max(1, 12 // downsample))[0]
        return imagecodecs.jpeg8_encode(pixels, level=70)

    def tile(downsample, y, x):
        side = 256 * downsample
        away = np.hypot((x + 0.5) * side / width - 0.5, (y + 0.5) * side / height - 0.5)
        return encoded(downsample, 1 + (3 * x + 5 * y) % 7 if away < 0.4 else 0)

    return write_repeating_slide(path, width, height, mpp, tile)


def write_repeating_slide(path, width, height, mpp, tile):
    """`tile` gives the JPEG for a downsample, a row and a column."""

    def tiles(downsample):
        for y, x in np.ndindex(ceil(height // downsample / 256), ceil(width // downsample / 256)):
            yield tile(downsample, y, x)

    with tifffile.TiffWriter(path, bigtiff=True) as file:
        for downsample in (1, 4, 16, 32):
            file.write(
                tiles(downsample),
                shape=(height // downsample, width // downsample, 3),
                dtype=np.uint8,
                tile=(256, 256),
                compression="jpeg",
                photometric="ycbcr",
                description=_aperio(mpp),
                metadata=None,
            )
    return path


def write_dicom(path, stored, photometric="MONOCHROME2", **tags):
    """`stored` is (rows, columns) or (frames, rows, columns)."""
    image = Dataset()
    image.file_meta = FileMetaDataset()
    image.SOPClassUID = (
        uid.CTImageStorage
        if stored.ndim == 2
        else uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage
    )
    image.PatientName, image.PatientID, image.Modality = PATIENT_NAME, PATIENT_ID, "CT"
    image.StudyInstanceUID, image.SeriesInstanceUID = uid.generate_uid(), uid.generate_uid()
    image.set_pixel_data(stored, photometric, 8 * stored.itemsize)
    for keyword, value in tags.items():
        setattr(image, keyword, value)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save_as(path, enforce_file_format=True)
    return path
