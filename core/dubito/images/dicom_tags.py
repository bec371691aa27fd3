"""What a DICOM header says, whether at its top level or in functional groups."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydicom import Dataset

from dubito.images.info import calibrated
from dubito.images.windows import Window


def group(header: Dataset, frame: int, sequence: str) -> Dataset:
    """The part of the header that holds a macro for a frame."""
    per_frame = header.get("PerFrameFunctionalGroupsSequence") or []
    shared = header.get("SharedFunctionalGroupsSequence") or []
    for holder in (*per_frame[frame : frame + 1], *shared):
        if holder.get(sequence):
            return holder[sequence].value[0]
    return header


def pixel_size(header: Dataset) -> tuple[float | None, float | None]:
    """Micrometres in x and y. DICOM gives millimetres, and y first."""
    for spacing in (
        group(header, 0, "PixelMeasuresSequence").get("PixelSpacing"),
        header.get("ImagerPixelSpacing"),
    ):
        if isinstance(spacing, Sequence) and len(spacing) == 2 and all(spacing):
            return calibrated(1000 * float(spacing[1]), 1000 * float(spacing[0]))
    return None, None


def is_burned_in(annotation: object) -> bool:
    """From the value of BurnedInAnnotation."""
    return str(annotation).strip().upper() == "YES"


def window(header: Dataset) -> Window | None:
    """The file's first window, or its VOI table."""
    tags = group(header, 0, "FrameVOILUTSequence")
    level, width = (_first(tags.get(name)) for name in ("WindowCenter", "WindowWidth"))
    if level is not None and width is not None and width > 0:
        function = tags.get("VOILUTFunction") or "LINEAR"
        window = Window.around(level, width, sigmoid=function == "SIGMOID")
        return replace(window, white_early=function == "LINEAR")
    if not tags.get("VOILUTSequence"):
        return None
    table = tags.VOILUTSequence[0]
    _, first, bits = table.LUTDescriptor
    data = table.LUTData
    values = np.frombuffer(data, "<u2") if isinstance(data, bytes) else np.atleast_1d(data)
    return Window(first, first + len(values) - 1, table=tuple((values / (2**bits - 1)).clip(0, 1)))


def _first(value: Any) -> float | None:
    value = value[0] if isinstance(value, Sequence) and value else value
    return float(value) if isinstance(value, int | float) else None
