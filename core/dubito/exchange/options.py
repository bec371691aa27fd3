"""The choices that an import or an export offers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

PACK_SUFFIX = ".dubito"
PATIENT_KEY_FILE = "patient-pseudonyms.csv"
KEY_FILE = "pseudonyms.csv"
"""In a study's folder, once it has been exported under pseudonyms."""
DEFAULT_DOUBTFUL, MAX_DOUBTFUL = 200, 100_000
"""How many of a table's least sure images are added to a study."""


class Unmarked(StrEnum):
    BACKGROUND = "background"
    UNLABELLED = "unlabelled"


class DrawnOn(StrEnum):
    """Of an image whose file asks for it to be turned, which some programs do and others not."""

    STORED = "stored"
    TURNED = "turned"


@dataclass(frozen=True, kw_only=True)
class ImportChoices:
    """What a person has said about the files. Whatever is left out is worked out from them."""

    mapping: Mapping[str, int] = field(default_factory=dict)
    """From a class name, a mask's value or colour, or `*`, to a class id or LEFT_OUT."""
    corrections: Mapping[tuple[str, int | None], int] = field(default_factory=dict)
    """The same, but only where the name was worked out to have that target, or none."""
    unmarked: Unmarked | None = None
    drawn_on: DrawnOn | None = None
    cell_outlines: bool = False
    """Whether a QuPath cell is its whole outline, and not its nucleus."""
    by_name_alone: bool = False
    columns: Mapping[str, str] = field(default_factory=dict)
    """A table's own heading for `file`, `label` or `patient`. An empty one means none."""
    skip_unknown_files: bool = False
    new_patients: bool = False
    """Whether none of a table's patients was in the pack that the study came from."""


@dataclass(frozen=True, kw_only=True)
class ExportChoices:
    with_predictions: bool = False
    """Whether each item with no label gets the model's answer."""
    pseudonyms: bool = False
    for_archive: bool = False
    """Whether a DICOM SEG keeps its source's patient and study."""


class TableFormat(StrEnum):
    CSV = "csv"
    PARQUET = "parquet"


@dataclass(frozen=True, kw_only=True)
class PredictChoices:
    mpp: float | None = None
    """It takes the place of every image's own scale."""
    channel: str | None = None
    """It takes the place of the model's nuclear channel."""
    table_only: bool = False
    """Whether masks, maps and cells are left out."""
    table_format: TableFormat = TableFormat.CSV


class ModelFormat(StrEnum):
    DUBITO = "dubito"
    ONNX = "onnx"


class ExportFormat(StrEnum):
    MASKS = "masks"
    GEOJSON = "geojson"
    COCO = "coco"
    DICOM_SEG = "dicom-seg"
    UNCERTAINTY = "uncertainty"
    CSV = "csv"
    SCORES = "scores"
    REPORTS = "reports"
    NUCLEI = "nuclei"

    @property
    def of_cases(self) -> bool:
        return self in (ExportFormat.SCORES, ExportFormat.REPORTS, ExportFormat.NUCLEI)


class Corner(StrEnum):
    """Where the core A1 of a microarray lies in the image."""

    TOP_LEFT = "top-left"
    TOP_RIGHT = "top-right"
    BOTTOM_LEFT = "bottom-left"
    BOTTOM_RIGHT = "bottom-right"


class RowNames(StrEnum):
    LETTERS = "letters"
    NUMBERS = "numbers"
