"""What a study's classes stand for when a slide is scored."""

from dubito.errors import DubitoError
from dubito.quantify.protocol import ClassRoles
from dubito.study.settings import IHC_PRESET
from dubito.study.study import Study
from dubito.study.vocabulary import Outcome


def class_roles_of(study: Study) -> ClassRoles:
    settings = study.settings
    if not settings.spec.has_cases:
        raise DubitoError("Only a study that outlines structures has cases to score.")
    roles = {row.id: row.role for row in study.class_list.rows if not row.merged_into}
    return ClassRoles.of(roles, settings.is_of_nuclei, settings.preset == IHC_PRESET)


def require_stated_roles(study: Study) -> None:
    """The starter knows no class, so it can count without them until there are labels."""
    if class_roles_of(study).are_stated:
        return
    version = study.versions.active()
    if version is None or version.outcome is not Outcome.STARTER or study.labels.newest_id():
        raise DubitoError(
            "Say which of the study’s classes are negative and positive tumour cells, and which "
            "do not count. Use Case > Protocols, or “dubito protocol STUDY --negative CLASS "
            "--positive CLASS”."
        )
