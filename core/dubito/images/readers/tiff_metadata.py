"""A TIFF's scale and channels, from wherever its dialect keeps them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from xml.etree.ElementTree import Element

from defusedxml import ElementTree
from tifffile import RESUNIT, TiffFile, TiffPageSeries

from dubito.images.info import Channel, calibrated

COARSEST_PLAIN_MPP = 20
"""A plain resolution tag that is coarser is one for screen or print: 1,200 dpi is 21 µm."""
_MICROMETRES = {
    **dict.fromkeys(("µm", "μm", "\\u00b5m", "um", "micron", "microns", "micrometer"), 1.0),
    "å": 1e-4,
    "pm": 1e-6,
    **dict.fromkeys(("nm", "nanometer"), 1e-3),
    **dict.fromkeys(("mm", "millimeter"), 1e3),
    "cm": 1e4,
    "m": 1e6,
}
_RESOLUTION_UNITS = {
    RESUNIT.INCH: 25400,
    RESUNIT.CENTIMETER: 1e4,
    RESUNIT.MILLIMETER: 1e3,
    RESUNIT.MICROMETER: 1,
}
_IMAGEJ_PLANE = re.compile(r"[czt]:\d+")
"""How Bio-Formats begins a label that gives only a plane's place, such as “c:1/6 - title”."""
_FILE_SUFFIX = re.compile(r"\.[a-z][a-z0-9]{1,4}$", re.IGNORECASE)


def pixel_size(file: TiffFile, series: TiffPageSeries) -> tuple[float | None, float | None]:
    """Micrometres per pixel in x and y."""
    if (pixels := _ome_pixels(file, series)) is not None:
        return calibrated(
            *(
                float(pixels.get(f"PhysicalSize{axis}", 0))
                * _MICROMETRES.get(pixels.get(f"PhysicalSize{axis}Unit", "µm").lower(), 0)
                for axis in "XY"
            )
        )
    per_unit = series.keyframe.resolution
    if min(per_unit) <= 0 or "XResolution" not in series.keyframe.tags:
        return None, None
    said = file.imagej_metadata or {}
    if unit := _MICROMETRES.get(str(said.get("unit")).lower()):
        y_unit = _MICROMETRES.get(str(said.get("yunit", said["unit"])).lower(), 0)
        return calibrated(unit / per_unit[0], y_unit / per_unit[1])
    unit = _RESOLUTION_UNITS.get(RESUNIT(series.keyframe.resolutionunit), 0)
    if unit / min(per_unit) > COARSEST_PLAIN_MPP:
        return None, None
    return calibrated(unit / per_unit[0], unit / per_unit[1])


def stains(file: TiffFile, series: TiffPageSeries, count: int) -> tuple[Channel, ...]:
    found: Sequence[Channel] = ()
    if (pixels := _ome_pixels(file, series)) is not None:
        found = [_ome_channel(channel) for channel in pixels.findall("{*}Channel")]
    elif file.is_qpi:
        found = [_qpi_channel(page.aspage().description) for page in series[:count] if page]
    elif file.is_imagej:
        found = [Channel(name) for name in _imagej_names(file, count)]
    if len(found) != count:
        found = [Channel("")] * count
    return tuple(replace(c, name=c.name or f"Channel {k}") for k, c in enumerate(found, 1))


def file_set(file: TiffFile) -> str:
    """What the files of one OME-TIFF have in common; empty for a file by itself."""
    root = ElementTree.fromstring(file.ome_metadata or "<none/>")
    members = sorted({member.text or "" for member in root.findall(".//{*}TiffData/{*}UUID")})
    return " ".join(members) if len(members) > 1 else ""


def _ome_pixels(file: TiffFile, series: TiffPageSeries) -> Element | None:
    if not file.ome_metadata:
        return None
    images = _ome_images(file.ome_metadata)
    if len(images) == len(file.series):
        return images[file.series.index(series)].find("{*}Pixels")
    # Images whose pixels are in other files have no series.
    named = [image for image in images if image.get("Name") == series.name] or images
    return named[0].find("{*}Pixels") if named else None


@lru_cache(maxsize=2)
def _ome_images(xml: str) -> list[Element]:
    return ElementTree.fromstring(xml).findall("{*}Image")


def _ome_channel(channel: Element) -> Channel:
    red, green, blue, _ = (int(channel.get("Color", -1)) & 0xFFFFFFFF).to_bytes(4)
    name = channel.get("Name") or channel.get("Fluor", "")
    colour = None if red == green == blue else (red, green, blue)
    return Channel(name, colour, _is_fluorescent(channel))


def _is_fluorescent(channel: Element) -> bool | None:
    method = channel.get("IlluminationType", "") + channel.get("ContrastMethod", "")
    if "Transmitted" in method or "Brightfield" in method:
        return False
    method += channel.get("AcquisitionMode", "")
    has_dye = any(channel.get(k) for k in ("Fluor", "EmissionWavelength", "ExcitationWavelength"))
    return has_dye or any(w in method.lower() for w in ("fluor", "confocal", "photon")) or None


def _imagej_names(file: TiffFile, count: int) -> list[str]:
    """ImageJ labels a slice with its channel, or with the title of the file that it came from.

    Of a title only the words that tell the channels apart are kept, since it may name a patient.
    """
    labels = (file.imagej_metadata or {}).get("Labels")
    if not isinstance(labels, list) or len(labels) < count:
        return []
    names = [str(label).partition("\n")[0].strip() for label in labels[:count]]
    if any(_IMAGEJ_PLANE.match(name) for name in names):
        return []
    if any(_FILE_SUFFIX.search(name) for name in names):
        words = [re.findall(r"[^\W_]+", _FILE_SUFFIX.sub("", name)) for name in names]
        shared = set.intersection(*map(set, words))
        names = [" ".join(word for word in own if word not in shared) for own in words]
    return names


def _qpi_channel(description: str) -> Channel:
    root = ElementTree.fromstring(description)
    parts = root.findtext("Color", "").split(",")
    colour = (int(parts[0]), int(parts[1]), int(parts[2])) if len(parts) == 3 else None
    return Channel(root.findtext("Biomarker") or root.findtext("Name", ""), colour)
