"""One 8-bit colour picture, saved in the ways that cameras and converters save it."""

from math import ceil

import imagecodecs
import numpy as np
import tifffile
from pydicom import Dataset, FileMetaDataset, uid

MPP = 0.5
_RESOLUTION = {"resolution": (1e4 / MPP,) * 2, "resolutionunit": "CENTIMETER"}

DEPTHS = {
    "8": lambda a: a,
    "8 in 16": lambda a: a.astype(np.uint16),
    "10": lambda a: a.astype(np.uint16) << 2,
    "12": lambda a: (a * (4095 / 255)).round().astype(np.uint16),
    "12 shifted": lambda a: a.astype(np.uint16) << 4,
    "14": lambda a: a.astype(np.uint16) << 6,
    "16": lambda a: a.astype(np.uint16) * 257,
    "float to 1": lambda a: (a / 255).astype(np.float32),
    "float to 255": lambda a: a.astype(np.float32),
}


def interleaved(path, pixels, **options):
    tifffile.imwrite(path, pixels, photometric="rgb", **_RESOLUTION, **options)


def planar(path, pixels):
    interleaved(path, np.moveaxis(pixels, 2, 0), planarconfig="separate")


def with_alpha(path, pixels):
    opaque = np.full_like(
        pixels[..., :1], 1 if pixels.dtype.kind == "f" else -1 % 256**pixels.itemsize
    )
    interleaved(path, np.dstack([pixels, opaque]), extrasamples=["unassalpha"])


def ome(path, pixels, names=None):
    said = {"axes": "CYX", "PhysicalSizeX": MPP, "PhysicalSizeY": MPP}
    said |= {"Channel": {"Name": names}} if names else {}
    planes = np.moveaxis(pixels, 2, 0)
    tifffile.imwrite(path, planes, ome=True, photometric="minisblack", metadata=said)


def imagej(path, pixels):
    planes, said = np.moveaxis(pixels, 2, 0), {"axes": "CYX", "unit": "um"}
    tifffile.imwrite(path, planes, imagej=True, resolution=(1 / MPP,) * 2, metadata=said)


def png(path, pixels):
    path.write_bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels)))


def dicom(path, pixels):
    image = _dicom(uid.VLMicroscopicImageStorage, pixels, "RGB")
    image.Modality, image.PixelSpacing = "GM", [MPP / 1000] * 2
    image.save_as(path, enforce_file_format=True)


def dicom_paths(path, pixels):
    dicom_slide(path, np.moveaxis(pixels, 2, 0)[:, None])


LAYOUTS = {
    "interleaved": interleaved,
    "tiled": lambda path, pixels: interleaved(path, pixels, tile=(64, 64)),
    "planar": planar,
    "alpha": with_alpha,
    "ome": ome,
    "ome, blue first": lambda path, a: ome(path, a[..., ::-1], ["Blue", "Green", "Red"]),
    "imagej": imagej,
    "png": png,
    "dicom": dicom,
    "dicom paths": dicom_paths,
}
ENCODINGS = [
    (depth, layout)
    for depth in DEPTHS
    for layout in LAYOUTS
    if not (depth.startswith("float") and layout.startswith(("png", "dicom")))
]


def encode(path, rgb, depth, layout):
    path.parent.mkdir(parents=True, exist_ok=True)
    LAYOUTS[layout](path, DEPTHS[depth](rgb))
    return path


def dicom_slide(path, layers, part=slice(None), side=64, paths=None, **tags):
    """`layers` is (optical paths, focal planes, rows, columns), and perhaps colours.

    The file holds the frames in `part`.
    """
    count, planes, height, width = layers.shape[:4]
    lacking = [(0, 0)] * layers.ndim
    lacking[2:4] = (0, -height % side), (0, -width % side)
    padded = np.pad(layers, lacking)
    places = np.ndindex(count, planes, ceil(height / side), ceil(width / side))
    tiles = np.stack([padded[c, z, y * side :, x * side :][:side, :side] for c, z, y, x in places])
    chosen = tiles[part][0] if len(tiles[part]) == 1 else tiles[part]
    kind = "RGB" if layers.ndim == 5 else "MONOCHROME2"
    image = _dicom(uid.VLWholeSlideMicroscopyImageStorage, chosen, kind)
    image.Modality, image.ImageType = "SM", ["ORIGINAL", "PRIMARY", "VOLUME", "NONE"]
    image.TotalPixelMatrixRows, image.TotalPixelMatrixColumns = height, width
    image.TotalPixelMatrixFocalPlanes, image.NumberOfOpticalPaths = planes, count
    image.DimensionOrganizationType = "TILED_FULL"
    image.OpticalPathSequence = [item(OpticalPathIdentifier=k) for k in paths or "123456"[:count]]
    measures = item(PixelSpacing=[MPP / 1000] * 2)
    image.SharedFunctionalGroupsSequence = [item(PixelMeasuresSequence=[measures])]
    image.update(tags)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save_as(path, enforce_file_format=True)
    return path


def item(**tags):
    found = Dataset()
    found.update(tags)
    return found


def _dicom(kind, pixels, photometric):
    image = item(SOPClassUID=kind, SeriesInstanceUID=uid.generate_uid())
    image.file_meta = FileMetaDataset()
    image.set_pixel_data(np.ascontiguousarray(pixels), photometric, 8 * pixels.itemsize)
    return image
