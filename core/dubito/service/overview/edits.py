"""What can be done to a selection, and what each of those makes of one item's label."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from dubito.editing.findings import NO_FINDINGS_TEXT, Findings, from_text
from dubito.editing.merges import merged_findings, merged_raster
from dubito.editing.raster import BACKGROUND
from dubito.study.overview.item_standings import ItemStanding
from dubito.study.study import Study


@dataclass(frozen=True)
class NewMarks:
    marks: Findings | np.ndarray
    objects: np.ndarray | None = None
    keeps_rest: bool = False
    """Whether a part of it is the old label's, which the rater did not answer for."""


@dataclass(frozen=True)
class SetFindings:
    """For whole images."""

    findings: Findings
    keeps_others: bool = False

    def applied(self, study: Study, item: ItemStanding) -> NewMarks | None:
        """None if the label says so already. A finding that stays keeps its staining."""
        old = merged_findings(from_text(item.findings or NO_FINDINGS_TEXT), study.class_list.merges)
        new = dict(old) if self.keeps_others else {}
        for class_id, finding in self.findings.items():
            own = old.get(class_id)
            stays = own is not None and own.presence is finding.presence and not own.by_model
            new[class_id] = own if own and stays else finding
        return None if new == old else NewMarks(new, keeps_rest=len(new) > len(self.findings))


@dataclass(frozen=True)
class SetEmpty:
    """For masks: there is nothing to find."""

    def applied(self, study: Study, item: ItemStanding) -> NewMarks | None:
        if item.revision_id and (study.labels.raster(item.revision_id) == BACKGROUND).all():
            return None
        return NewMarks(np.full(item.shape, BACKGROUND, np.int16))


@dataclass(frozen=True)
class Reclassify:
    """For masks: all that a label outlines as one class becomes another."""

    old_id: int
    new_id: int

    def applied(self, study: Study, item: ItemStanding) -> NewMarks | None:
        merges = study.class_list.merges
        if not item.revision_id or self.old_id not in (
            merges.get(k, k) for k in item.class_ids or ()
        ):
            return None
        raster = merged_raster(study.labels.raster(item.revision_id), {self.old_id: self.new_id})
        return NewMarks(raster, study.labels.objects(item.revision_id), keeps_rest=True)


class Requeue(Enum):
    SECOND_LOOK = auto()
    """To the top of the Review queue. Labels stay in force."""
    TO_DO = auto()
    """Labels are withdrawn, and what was put aside is put back."""


Relabel = SetFindings | SetEmpty | Reclassify
Edit = Relabel | Requeue
