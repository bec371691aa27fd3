"""What an export calls a study's images: their own names, or pseudonyms."""

from dataclasses import replace

from dubito.errors import StorageError
from dubito.exchange.names import ExportName, depths_of, export_names
from dubito.exchange.options import KEY_FILE
from dubito.exchange.provenance import Provenance
from dubito.exchange.tables import write_table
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
            _write_key(study, [(given[i.id], own[i.path].whole, str(i.path)) for i in images])
            self._names = {k: ExportName(name, name, name) for k, name in given.items()}
            for slide in study.slides.all():
                self._patients.setdefault(slide.patient, f"case-{given[slide.image.id]}-{slide.id}")

    def of(self, image: StoredImage) -> ExportName:
        return self._names[image.id]

    def patient_of(self, slide: Slide) -> str:
        """A patient's pseudonym is made from that of their first slide."""
        if not (self.uses_pseudonyms and slide.patient):
            return slide.patient
        return self._patients.get(slide.patient, "")

    def stamped(self, provenance: Provenance, image: StoredImage) -> Provenance:
        """With what lets an import find the image, and know this study."""
        fingerprint = "" if self.uses_pseudonyms else image.file.fingerprint
        return replace(
            provenance, image=self.of(image).whole, fingerprint=fingerprint, study=self._study_id
        )

    def export_key(self, form: str) -> str:
        """An export replaces only an earlier one of the same study and format."""
        return f"{form} of {self._study_id}"


def _write_key(study: Study, rows: list[tuple[str, str, str]]) -> None:
    try:
        with replacing(study.folder / KEY_FILE) as unfinished:
            write_table(unfinished, ("pseudonym", "file", "path"), rows)
    except OSError as error:
        raise StorageError(
            f"The key to the pseudonyms cannot be kept in the study’s folder: {error.strerror}."
        ) from error
