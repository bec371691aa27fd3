"""What a DICOM header says, whether at its top level or in functional groups."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydicom import Dataset, uid

from dubito.images.info import CAPTIONED_MODALITIES, calibrated
from dubito.images.windows import Window

_SIDE_PICTURES = {"LABEL", "OVERVIEW", "THUMBNAIL", "LOCALIZER"}
_CAPTIONED_CLASSES = re.compile("Ultrasound|Angiographic|Radiofluoroscopic|Endoscopic|Photograph")
_COPIED_MEDIA = {"DF", "DV", "SD", "SI", "DRW"}
"""Conversion types: digitised film and video, scanned documents and pictures, and drawings."""
_SCREEN = re.compile(
    r"SCREEN[ _]?(SAVE|SHOT|CAP)|DOSE[ _]?(INFO|REP|REC|SUM)|PATIENT PROTOCOL|CT_SOM\d PROT"
)
_SCANNERS = {"CT", "MR", "PT"}


def group(header: Dataset, frame: int, sequence: str) -> Dataset:
    """The part of the header that holds a macro for a frame."""
    per_frame = header.get("PerFrameFunctionalGroupsSequence") or []
    shared = header.get("SharedFunctionalGroupsSequence") or []
    for holder in (*per_frame[frame : frame + 1], *shared):
        if holder.get(sequence):
            return holder[sequence].value[0]
    return header


def is_side_picture(header: Dataset) -> bool:
    """Whether it shows a slide's label, or all of the glass."""
    is_of_slide = header.get("Modality") == "SM" or "TotalPixelMatrixColumns" in header
    return is_of_slide and bool(_SIDE_PICTURES & set(header.get("ImageType") or ()))


def may_show_text(header: Dataset) -> bool:
    """Where the file does not say, its kind decides."""
    if "YES" in (_text(header, "BurnedInAnnotation"), _text(header, "SpecimenLabelInImage")):
        return True
    if _text(header, "BurnedInAnnotation") == "NO":
        return False
    storage = uid.UID(header.get("SOPClassUID") or "").name
    return bool(
        _text(header, "Modality") in CAPTIONED_MODALITIES
        or _CAPTIONED_CLASSES.search(storage)
        or _text(header, "ConversionType") in _COPIED_MEDIA
        or _SCREEN.search(_text(header, "ImageType") + _text(header, "SeriesDescription"))
        or ("Secondary Capture" in storage and _is_of_a_screen(header))
    )


def _is_of_a_screen(header: Dataset) -> bool:
    """Of a secondary capture. Converters store ordinary images so too, and say "workstation"."""
    modality, image_type = _text(header, "Modality"), _text(header, "ImageType")
    is_coloured = not _text(header, "PhotometricInterpretation").startswith("MONOCHROME")
    if not modality or (is_coloured and modality not in ("GM", "SM")):
        return True
    is_remade = "SECONDARY" in image_type or (modality in _SCANNERS and not image_type)
    return is_remade and _text(header, "ConversionType") == "WSD"


def _text(header: Dataset, keyword: str) -> str:
    return str(header.get(keyword) or "").strip().upper()


def pixel_size(header: Dataset) -> tuple[float | None, float | None]:
    """Micrometres in x and y, in the patient. DICOM gives millimetres, and y first."""
    spacing = _own_spacing(header) or _pair(header.get("ImagerPixelSpacing"))
    if spacing is None:
        return None, None
    factor = magnification(header)
    return calibrated(1000 * spacing[1] / factor, 1000 * spacing[0] / factor)


def magnification(header: Dataset) -> float:
    """How much larger things are at the detector, if that is where the spacing was measured."""
    at_detector, own = _pair(header.get("ImagerPixelSpacing")), _own_spacing(header)
    # A PixelSpacing that only repeats the detector's has not been corrected (PS3.3, 10.7.1.1).
    is_corrected = own and (own != at_detector or header.get("PixelSpacingCalibrationType"))
    if at_detector is None or is_corrected:
        return 1
    factor = _first(header.get("EstimatedRadiographicMagnificationFactor"))
    far, near = (_first(header.get(f"DistanceSourceTo{end}")) for end in ("Detector", "Patient"))
    return max(1, factor or (far / near if far and near else 1))


def pixel_aspect(header: Dataset) -> float:
    """A pixel's height over its width, for a file that states no spacing."""
    pair = _pair(header.get("PixelAspectRatio")) or _pair(header.get("NominalScannedPixelSpacing"))
    return pair[0] / pair[1] if pair else 1


def padding(header: Dataset) -> list[float]:
    """The stored values that bound what lies outside the scanned field. Empty if none is stated."""
    said = (_first(header.get(name)) for name in ("PixelPaddingValue", "PixelPaddingRangeLimit"))
    bits, is_signed = header.BitsAllocated, header.get("PixelRepresentation") == 1
    # Writers often give a negative value as an unsigned one.
    return [v - 2**bits if is_signed and v >= 2 ** (bits - 1) else v for v in said if v is not None]


def window(header: Dataset, frame: int) -> Window | None:
    """The frame's first window, or its VOI table."""
    tags = group(header, frame, "FrameVOILUTSequence")
    level, width = (_first(tags.get(name)) for name in ("WindowCenter", "WindowWidth"))
    if level is not None and width is not None and width > 0:
        function = tags.get("VOILUTFunction") or "LINEAR"
        window = Window.around(level, width, sigmoid=function == "SIGMOID")
        return replace(window, white_early=function == "LINEAR")
    return _table_window(tags.VOILUTSequence[0]) if tags.get("VOILUTSequence") else None


def _table_window(table: Dataset) -> Window:
    """The stated depth of the entries is often wrong, so it is taken from the entries."""
    count, first, _ = table.LUTDescriptor
    count, data = count % 2**16 or 2**16, table.LUTData
    stored = data if isinstance(data, bytes) else np.atleast_1d(data).astype("<u2").tobytes()
    values = np.frombuffer(stored, "u1" if len(stored) <= count + 1 else "<u2")[:count]
    white = max(1, 2 ** int(values.max()).bit_length() - 1)
    return Window(first, first + len(values) - 1, table=tuple(values / white))


def _own_spacing(header: Dataset) -> tuple[float, float] | None:
    return _pair(group(header, 0, "PixelMeasuresSequence").get("PixelSpacing"))


def _pair(value: Any) -> tuple[float, float] | None:
    is_usable = isinstance(value, Sequence) and len(value) == 2 and all(v and v > 0 for v in value)
    return (float(value[0]), float(value[1])) if is_usable else None


def _first(value: Any) -> float | None:
    value = value[0] if isinstance(value, Sequence) and value else value
    return float(value) if isinstance(value, int | float) else None
