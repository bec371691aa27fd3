"""The choices that an import or an export offers. This imports nothing heavy."""

from enum import StrEnum

PACK_SUFFIX = ".dubito"


class Unmarked(StrEnum):
    BACKGROUND = "background"
    UNLABELLED = "unlabelled"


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
