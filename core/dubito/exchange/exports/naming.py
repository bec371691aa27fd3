"""What an export calls a study's images and patients: their own names, or pseudonyms."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from dubito.errors import StorageError
from dubito.exchange.names import ExportName, depths_of, export_names, frame_stem
from dubito.exchange.options import KEY_FILE, PATIENT_KEY_FILE
from dubito.exchange.provenance import Provenance
from dubito.exchange.tables import read_table, write_table
from dubito.quantify.rois import PROPOSED
from dubito.saving import replacing
from dubito.study.cases.slides import Slide
from dubito.study.records import StoredImage
from dubito.study.study import Study


class Naming:
    def __init__(self, study: Study, pseudonyms: bool) -> None:
        """With pseudonyms, their key is written into the study's folder."""
        self.uses_pseudonyms = pseudonyms
        self._study_id = study.catalogue.study_id
        images = study.catalogue.images()
        own = export_names(depths_of(images))
        self._names = {image.id: own[image.path] for image in images}
        self._patients: dict[str, str] = {}
        if pseudonyms:
            given = study.catalogue.pseudonyms()
            rows = [(given[i.id], own[i.path].whole, str(i.path)) for i in images]
            _write_key(study.folder / KEY_FILE, ("pseudonym", "file", "path"), rows)
            self._names = {k: ExportName(name, name, name) for k, name in given.items()}
            slides = [s for s in (*study.slides.all(), *study.slides.missing()) if s.patient]
            self._patients = {
                slide.patient: study.catalogue.patient_pseudonym(slide.patient) for slide in slides
            }
            if self._patients:
                _extend_patient_key(study.folder / PATIENT_KEY_FILE, self._patients)

    def of(self, image: StoredImage) -> ExportName:
        return self._names[image.id]

    def patient_of(self, slide: Slide) -> str:
        if not (self.uses_pseudonyms and slide.patient):
            return slide.patient
        return self._patients.get(slide.patient, "")

    def slide(self, slide: Slide) -> str:
        frame = f"slice {slide.frame + 1}" if slide.image.frames > 1 else ""
        return " · ".join(filter(None, (self.of(slide.image).short, frame, self.core_of(slide))))

    def stem_of(self, slide: Slide) -> str:
        stem = frame_stem(self.of(slide.image).stem, slide.frame, slide.image.frames)
        return f"{stem}_{self.core_of(slide)}" if slide.core else stem

    def core_of(self, slide: Slide) -> str:
        """A core's own name may be its donor's, so its pseudonym is its row and column."""
        if slide.core is None or not self.uses_pseudonyms:
            return slide.core_name
        place = slide.core.place
        return f"r{place[0] + 1}c{place[1] + 1}" if place else f"core{slide.id}"

    def region(self, name: str, number: int) -> str:
        """`number` is its place among the slide's scored regions."""
        return f"Region {number}" if self.uses_pseudonyms and name != PROPOSED else name

    def typed(self, words: str) -> str:
        """Reasons and notes may name a patient."""
        return "" if self.uses_pseudonyms else words

    def stamped(self, provenance: Provenance, image: StoredImage) -> Provenance:
        """With what lets an import find the image, and know this study."""
        fingerprint = "" if self.uses_pseudonyms else image.file.fingerprint
        return replace(
            provenance, image=self.of(image).whole, fingerprint=fingerprint, study=self._study_id
        )

    def export_key(self, form: str) -> str:
        """An export replaces only an earlier one of the same study and format."""
        return f"{form} of {self._study_id}"


def _extend_patient_key(path: Path, pseudonyms: Mapping[str, str]) -> None:
    """An earlier export may name a patient who has since left the study."""
    header = "pseudonym", "patient"
    earlier = read_table(path, header).cells(*header) if path.exists() else ()
    key = {pseudonym: patient for _, (pseudonym, patient) in earlier}
    key |= {pseudonym: patient for patient, pseudonym in pseudonyms.items()}
    _write_key(path, header, list(key.items()))


def _write_key(path: Path, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    try:
        with replacing(path) as unfinished:
            write_table(unfinished, header, rows)
    except OSError as error:
        raise StorageError(
            f"The key to the pseudonyms cannot be kept in the study’s folder: {error.strerror}."
        ) from error
