"""DICOM images, decoded frame by frame. Grey values are rescaled, as to Hounsfield units."""

import logging
import warnings
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.pixels import apply_color_lut, apply_modality_lut, get_decoder, pixel_array

from dubito.cache import ByteCache
from dubito.errors import UnreadableFileError, explained_failures
from dubito.geometry import Rect
from dubito.images.info import (
    LABEL_PICTURE,
    MAX_DECODED_BYTES,
    ImageInfo,
    ImageKind,
    refuse_if_too_large,
)
from dubito.images.readers import dicom_jpeg, dicom_tags
from dubito.images.resampling import NOT_A_NUMBER, computable
from dubito.images.source import ImageSource
from dubito.images.windows import Window

FrameCache = ByteCache[tuple[Path, int], np.ndarray]
FRAME_BYTES = 32_000_000
_BELOW_AIR = -1e9, -1100.0
"""In Hounsfield units. Scanners fill the corners with such values, and often do not say so."""
_LOSSY_SYNTAXES = uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless, uid.JPEG2000
_NOT_IMAGES = {
    "SR": "a structured report",
    "PR": "a presentation state",
    "KO": "a key object selection",
    "DOC": "a document",
    "RTSTRUCT": "a radiotherapy structure set",
}

# Their warnings quote tag values, which may name a patient.
for _name in ("pydicom", "highdicom"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)
warnings.filterwarnings("ignore", module=r"(pydicom|highdicom)(\.|$)")
dicom_jpeg.register()


def read_header(path: Path) -> Dataset:
    """Large values, the pixels among them, are read only when they are used."""
    header = pydicom.dcmread(path, defer_size="64 KB", force=True)
    if "TransferSyntaxUID" not in header.file_meta:
        implicit = header.original_encoding[0]
        header.file_meta.TransferSyntaxUID = (
            uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
        )
    if "Rows" not in header:
        if "Image" in uid.UID(header.get("SOPClassUID", "")).name or "SOPClassUID" not in header:
            raise EOFError
        what = _NOT_IMAGES.get(header.get("Modality", ""), "an object without pixels")
        raise UnreadableFileError(f"It is {what} in DICOM, not an image. It needs no action.")
    return header


class Frames:
    """A file's frames as they are stored, but with palettes and YBR turned into RGB."""

    def __init__(self, path: Path, header: Dataset, cache: FrameCache | None = None) -> None:
        self._path = path
        self._header = header
        self._cache: FrameCache = cache or ByteCache(FRAME_BYTES)
        self.count = int(header.get("NumberOfFrames") or 1)
        self.coloured = (
            header.SamplesPerPixel == 3 or header.PhotometricInterpretation == "PALETTE COLOR"
        )
        frame_bytes = (
            header.Rows * header.Columns * header.SamplesPerPixel * header.BitsAllocated // 8
        )
        refuse_if_too_large(header.Columns, header.Rows, frame_bytes)
        syntax = header.file_meta.TransferSyntaxUID
        try:
            decodable = get_decoder(syntax).is_available
        except NotImplementedError:
            decodable = False
        if not decodable:
            raise UnreadableFileError(
                f"Its compression ({syntax.name}) cannot be read. Export it again uncompressed."
            )
        # A single frame can be read from an ordinary file; from these, only all at once.
        self._whole = self.count == 1 or syntax.is_deflated or not header.preamble
        if self._whole and frame_bytes * self.count > MAX_DECODED_BYTES:
            refuse_if_too_large(header.Columns, header.Rows, frame_bytes * self.count)

    def __getitem__(self, index: int) -> np.ndarray:
        pixels = self._cache.get((self._path, index))
        if pixels is None:
            pixels = pixel_array(self._header if self._whole else self._path, index=index)
            if self._header.PhotometricInterpretation == "PALETTE COLOR":
                pixels = apply_color_lut(pixels, self._header)[..., :3]
                if pixels.dtype != np.uint8:
                    deep = (
                        np.frombuffer(
                            self._header.get("RedPaletteColorLookupTableData", b"\xff\xff"), "u2"
                        ).max()
                        > 255
                    )
                    pixels = (pixels >> 8 * deep).astype(np.uint8)
            self._cache.put((self._path, index), pixels, pixels.nbytes)
        return np.atleast_3d(pixels)


class DicomImage(ImageSource):
    def __init__(self, path: Path, header: Dataset) -> None:
        if dicom_tags.is_side_picture(header):
            raise UnreadableFileError(LABEL_PICTURE)
        self._header = header
        self._frames = Frames(path, header)
        self._windows: dict[int, Window | None] = {}
        mpp_x, mpp_y = dicom_tags.pixel_size(header)
        coloured = self._frames.coloured
        # Either tag asks for the inversion, and both together still ask for it once.
        inverted = (
            header.PhotometricInterpretation == "MONOCHROME1"
            or header.get("PresentationLUTShape") == "INVERSE"
        )
        info = ImageInfo(
            ImageKind.DICOM,
            header.Columns,
            header.Rows,
            channels=3 if coloured else 1,
            frames=self._frames.count,
            mpp_x=mpp_x,
            mpp_y=mpp_y,
            pixel_aspect=1 if mpp_x else dicom_tags.pixel_aspect(header),
            photograph=coloured and (header.BitsAllocated == 8 or header.SamplesPerPixel == 1),
            modality=str(header.get("Modality", "")),
            inverted=inverted and not coloured,
            stack=header.get("SeriesInstanceUID", ""),
            slice_number=number if isinstance(number := header.get("InstanceNumber"), int) else 0,
            examination=header.get("StudyInstanceUID", ""),
            patient_id=header.get("PatientID", ""),
            burned_in=dicom_tags.may_show_text(header),
        )
        super().__init__(info)
        if not coloured:
            self.window(0)  # Which shows that it can be read.
            self.padding = self._padding()
        self.is_lossy = (
            header.get("LossyImageCompression") == "01"
            or header.file_meta.TransferSyntaxUID in _LOSSY_SYNTAXES
        )
        self.colour_profile = header.get("ICCProfile")
        last = self._frames[info.frames - 1]  # Which also shows that the file is whole.
        self.nbytes = last.nbytes + min(last.nbytes * info.frames, max(last.nbytes, FRAME_BYTES))

    def read_level(self, frame: int, level: int, rect: Rect) -> np.ndarray:
        with explained_failures():
            stored = self._frames[frame][rect.slices]
            return computable(stored) if self._frames.coloured else self._rescaled(stored, frame)

    def window(self, frame: int) -> Window | None:
        if frame not in self._windows and not self._frames.coloured:
            with explained_failures():
                self._windows[frame] = dicom_tags.window(self._header, frame)
        return self._windows.get(frame)

    def _rescaled(self, stored: np.ndarray, frame: int) -> np.ndarray:
        tags = dicom_tags.group(self._header, frame, "PixelValueTransformationSequence")
        rescales = tags.get("ModalityLUTSequence") or None not in (
            tags.get("RescaleSlope"),
            tags.get("RescaleIntercept"),
        )
        return computable(apply_modality_lut(stored, tags) if rescales else stored)

    def _padding(self) -> tuple[tuple[float, float], ...]:
        ranges = [_BELOW_AIR] if self.info.modality == "CT" else []
        if stated := dicom_tags.padding(self._header):
            values = self._rescaled(np.array(stated, np.int64), 0)
            ranges.append((float(values.min()), float(values.max())))
        if "PixelData" not in self._header:
            ranges += NOT_A_NUMBER
        return tuple(ranges)
