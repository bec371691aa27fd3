"""What Dubito keeps in a DICOM SEG beyond the standard's attributes, in one private element."""

import base64
import json
import zlib
from dataclasses import asdict, dataclass

import numpy as np
from pydicom import Dataset

from dubito.study.vocabulary import Origin

MANUFACTURER = "Dubito"
MODEL_ORIGINS = Origin.PREDICTED, Origin.MODEL
PARTLY_LABELLED = "partly labelled"
"""Said in the content description, which outlasts a program that removes private elements."""
_GROUP, _CREATOR, _ELEMENT = 0x0071, "Dubito provenance 1", 0x01


@dataclass(frozen=True)
class FrameNote:
    """About one frame of a source image. It holds no UID."""

    seg_frames: list[int]
    """The frames of the SEG that label it, from 0."""
    frame: int
    refers_to_source: bool
    """False if the UID that those frames give for their source is made up."""
    provenance: list[dict]
    unlabelled: str | None
    """The pixels that nobody labelled, as `packed` gives them."""


def write_notes(seg: Dataset, notes: list[FrameNote]) -> None:
    text = json.dumps([asdict(note) for note in notes], separators=(",", ":"))
    seg.private_block(_GROUP, _CREATOR, create=True).add_new(_ELEMENT, "UT", text)


def read_notes(seg: Dataset) -> list[FrameNote]:
    try:
        text = seg.private_block(_GROUP, _CREATOR)[_ELEMENT].value
    except KeyError:
        return []
    # An archive that stores it with implicit VR hands it back as bytes, which JSON also takes.
    return [FrameNote(**note) for note in json.loads(text)]


def packed(mask: np.ndarray) -> str:
    """A two-dimensional mask as short text."""
    return base64.b64encode(zlib.compress(np.packbits(mask).tobytes())).decode()


def unpacked(text: str, shape: tuple[int, ...]) -> np.ndarray:
    bits = np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8)
    return np.unpackbits(bits)[: shape[0] * shape[1]].reshape(shape).view(bool)
