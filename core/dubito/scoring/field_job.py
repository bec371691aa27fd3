"""All that counting one field takes from its study, as a value that another process can be sent."""

from dataclasses import dataclass

from dubito.geometry import Rect
from dubito.quantify import objects
from dubito.quantify.protocol import ClassRoles
from dubito.quantify.stains import Stains
from dubito.scoring.label_overrides import LabelOverrides, painted_over
from dubito.study.cases.class_roles import class_roles_of
from dubito.study.records import Item
from dubito.study.study import Study


@dataclass(frozen=True, kw_only=True)
class FieldJob:
    region: Rect
    """At the working scale."""
    class_roles: ClassRoles
    class_ids: list[int]
    """The study's, after 0 for background."""
    painted: LabelOverrides | None
    knows_grades: bool
    membrane_stains: Stains | None
    """If there are any, the rows are whole cells with their membranes."""


def field_job(
    study: Study, item: Item, knows_grades: bool, membrane_stains: Stains | None = None
) -> FieldJob:
    bounds = item.image.bounds.reduced(item.image.downsample)
    return FieldJob(
        region=item.working,
        class_roles=class_roles_of(study),
        class_ids=[0, *(study_class.id for study_class in study.classes)],
        painted=painted_over(study, item, item.working.grown(objects.MARGIN).clipped(bounds)),
        knows_grades=knows_grades,
        membrane_stains=membrane_stains,
    )
