"""Whose a DICOM SEG is: the source's patient and study, or made-up ones that lead nowhere."""

import secrets
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from pydicom import Dataset
from pydicom.uid import SecondaryCaptureImageStorage, generate_uid

from dubito.errors import UnreadableFileError
from dubito.exchange.dicom_seg.planes import is_tiled

_REQUIRED = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "AccessionNumber", "StudyID"),
    *("StudyDate", "StudyTime", "ReferringPhysicianName"),
)
"""Present even if empty."""
_OPTIONAL = (
    *("SpecificCharacterSet", "IssuerOfPatientID", "IssuerOfPatientIDQualifiersSequence"),
    *("IssuerOfAccessionNumberSequence", "StudyDescription"),
)
_OF_CONTAINER = "IssuerOfTheContainerIdentifierSequence", "ContainerTypeCodeSequence"
_OF_SPECIMEN = "IssuerOfTheSpecimenIdentifierSequence", "SpecimenPreparationSequence"
_UNKNOWN = "UNKNOWN"


@dataclass(frozen=True)
class Identity:
    """A source image, as the SEG will name it."""

    subject: Dataset
    """The attributes of its patient, study, frame of reference and specimen."""
    series_uid: str
    class_uid: str
    instance_uid: str


class Identities:
    """Made-up values are random, and agree within one export: a patient's files stay together."""

    def __init__(self, for_archive: bool) -> None:
        self._for_archive = for_archive
        self._uids: dict[Hashable, str] = defaultdict(lambda: generate_uid(None))
        self._patient_ids: dict[Hashable, str] = defaultdict(lambda: secrets.token_hex(6).upper())

    def of(self, header: Dataset, is_placed: bool) -> Identity:
        uids = [header.get(f"{level}InstanceUID") for level in ("Study", "Series", "SOP")]
        if self._for_archive and not all(uids):
            raise UnreadableFileError(
                "It does not say which study and series it belongs to, so no archive could file "
                "its DICOM SEG. Export it as anonymous."
            )
        study, series, instance = (uid or generate_uid(None) for uid in uids)
        patient = str(header.get("PatientID") or header.get("PatientName") or study)
        subject = Dataset()
        self._copy(header, subject, _REQUIRED, _OPTIONAL)
        if not self._for_archive:
            subject.PatientID = self._patient_ids[patient, header.get("IssuerOfPatientID")]
        subject.StudyInstanceUID = self._uid(study, patient)
        if is_placed:
            space = header.get("FrameOfReferenceUID") or self._uids["space", series]
            subject.FrameOfReferenceUID = self._uid(space, patient)
            self._copy(header, subject, ["PositionReferenceIndicator"])
        if is_tiled(header):
            subject.PositionReferenceIndicator = "SLIDE_CORNER"
            self._describe_slide(header, subject, series)
        return Identity(
            subject,
            self._uid(series, (patient, study)),
            header.get("SOPClassUID") or SecondaryCaptureImageStorage,
            instance if self._for_archive else generate_uid(None),
        )

    def _uid(self, uid: str, within: Hashable) -> str:
        return uid if self._for_archive else self._uids[uid, within]

    def _describe_slide(self, header: Dataset, subject: Dataset, series: str) -> None:
        subject.ContainerIdentifier = _UNKNOWN
        self._copy(header, subject, _OF_CONTAINER, ["ContainerIdentifier"])
        described = header.get("SpecimenDescriptionSequence") if self._for_archive else None
        subject.SpecimenDescriptionSequence = []
        for source in described or [Dataset()]:
            specimen = Dataset()
            specimen.SpecimenIdentifier = _UNKNOWN
            specimen.SpecimenUID = self._uids["specimen", series]
            optional = (
                "SpecimenIdentifier",
                "SpecimenUID",
                "SpecimenLocalizationContentItemSequence",
            )
            self._copy(source, specimen, _OF_SPECIMEN, optional)
            subject.SpecimenDescriptionSequence.append(specimen)

    def _copy(
        self, source: Dataset, to: Dataset, required: Iterable[str], optional: Iterable[str] = ()
    ) -> None:
        """The only way in which the source's words reach the SEG, and only for an archive."""
        for keyword in required:
            setattr(to, keyword, None)
        for keyword in (*required, *optional) if self._for_archive else ():
            if source.get(keyword):
                to[keyword] = source[keyword]
        # Visiting an element decodes it, so that it can be written in another character set.
        list(to.iterall())
