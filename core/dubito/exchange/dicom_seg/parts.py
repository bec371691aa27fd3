"""What a DICOM SEG is put together from."""

from dataclasses import dataclass
from typing import Any

from pydicom import Dataset

from dubito.exchange.dicom_seg.identity import Identity
from dubito.exchange.dicom_seg.notes import MODEL_ORIGINS
from dubito.exchange.dicom_seg.planes import Plane, is_tiled, shape_of


@dataclass(frozen=True)
class SegLayout:
    """What a SEG takes over from the form of its source."""

    shape: tuple[int, int]
    tile_shape: tuple[int, int]
    frames: int
    is_slide: bool
    is_lossy: bool
    patient_orientation: list[str]

    @classmethod
    def of(cls, header: Dataset, frames: int) -> "SegLayout":
        directions = header.get("PatientOrientation") or []
        return cls(
            shape=shape_of(header),
            tile_shape=(header.Rows, header.Columns),
            frames=frames,
            is_slide=is_tiled(header),
            is_lossy=header.get("LossyImageCompression") == "01",
            patient_orientation=[] if isinstance(directions, str) else list(directions),
        )


@dataclass(frozen=True)
class SegTile:
    """One class on a whole frame, or on a tile of a slide. It becomes one frame of the SEG."""

    algorithm: str
    class_index: int
    corner: tuple[int, int]
    """Row and column."""
    mask: str
    """As `packed` gives it, since a whole export waits in memory."""


@dataclass(frozen=True, eq=False)
class LabelledFrame:
    identity: Identity
    frame: int
    plane: Plane | None
    tiles: list[SegTile]
    provenance: list[dict]
    unlabelled: str | None


def algorithm_type(provenance: dict) -> str:
    if provenance["origin"] in MODEL_ORIGINS:
        return "AUTOMATIC"
    return "SEMIAUTOMATIC" if provenance["model_version"] else "MANUAL"


def item(**attributes: Any) -> Dataset:
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    return dataset


def reference(identity: Identity) -> Dataset:
    return item(
        ReferencedSOPClassUID=identity.class_uid, ReferencedSOPInstanceUID=identity.instance_uid
    )
