"""Which slides get a proposed tumour region, and keeping it up to date with the tissue model."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

import shapely

from dubito.cache import ByteCache
from dubito.geometry import Rect
from dubito.quantify.fields import Field
from dubito.quantify.protocol import Compartment, ScoreKind
from dubito.quantify.rois import PROPOSED, Region
from dubito.quantify.tumour.model import TissueModel
from dubito.quantify.tumour.neighbourhoods import BlockCache, Neighbourhoods
from dubito.quantify.tumour.proposal import TumourPreview, tumour_outline
from dubito.scoring.tissue_teaching import PEERS, TissueTeaching
from dubito.study.cases.slides import Slide
from dubito.study.cases.tumour import TumourProposal
from dubito.study.db.memo import Memo
from dubito.study.study import Study

_PREVIEWED_BLOCKS = 9
_CACHE_BYTES = 200_000_000


class TumourProposer:
    """Threads may share it."""

    def __init__(self, study: Study, kind: ScoreKind) -> None:
        self._study, self._has_nuclei = study, kind is not ScoreKind.AREAS
        blocks: BlockCache = ByteCache(_CACHE_BYTES)
        self.teachings = {each: TissueTeaching(study, each, blocks) for each in Compartment}
        self._last: tuple[object, tuple[Region, ...]] = None, ()
        self._painted = Memo[bool](study.database)

    def teaching_for(self, slide: Slide) -> TissueTeaching:
        return self.teachings[self._study.protocols.of(slide.marker).compartment]

    def models(self) -> list[TissueModel]:
        """One for each compartment whose slides have taught enough."""
        return [model for teaching in self.teachings.values() if (model := teaching.model())]

    def proposes_everywhere(self) -> bool:
        """Until a person says, it does so once any slide is painted. Outlines alone ask nothing."""
        if (choice := self._study.tumour.choice()) is not None:
            return choice
        return self._painted.get(self._is_any_painted)

    def stamp(self) -> object:
        """It changes with all that proposals rest on, but for each slide's own state."""
        is_on = self._has_nuclei and self.proposes_everywhere()
        is_used = is_on or (self._has_nuclei and self._painted.get(self._is_any_painted))
        return is_on, [model.fingerprint for model in self.models()] if is_used else []

    def regions(
        self, slide: Slide, drawn: Sequence[Region], fields: Sequence[Field]
    ) -> tuple[Region, ...]:
        """What the model and the strokes add to the `drawn` regions: one at most."""
        if (
            not self._has_nuclei
            or slide.strokes.declines_proposal
            or any(r.includes for r in drawn)
        ):
            return ()
        proposal, number = self._proposal(slide, fields), _next_id(drawn)
        key = slide.id, slide.strokes, number, proposal and replace(proposal, outline=None)
        if (last := self._last)[0] != key:
            last = self._last = key, _with_strokes(slide, number, proposal)
        return last[1]

    def stored_afresh(self, slide: Slide) -> tuple[Region, ...]:
        """As `regions`, for a slide that is not being loaded. Its stored proposal then holds."""
        study = self._study
        return self.regions(
            slide, study.slides.regions(slide.id), study.detections.unread_fields(slide)
        )

    def preview(self, slide: Slide, fields: Sequence[Field], view: Rect) -> TumourPreview | None:
        """The middle of a view, ahead of the rest of a large slide. Nothing is stored."""
        teaching = self.teaching_for(slide)
        if (model := teaching.model()) is None or slide.is_signed:
            return None
        nuclei = teaching.neighbourhoods(slide, fields)
        if not (places := nuclei.places_about(view, _PREVIEWED_BLOCKS)):
            return None
        outline = tumour_outline(nuclei, self._adapted(model, slide, nuclei), places)
        number = _next_id(self._study.slides.regions(slide.id))
        (region,) = _with_strokes(slide, number, TumourProposal(outline, model.slides, "", ""))
        return TumourPreview(region, nuclei.span(places))

    def _is_any_painted(self) -> bool:
        painted = self._study.slides.several(self._study.tumour.marked_ids()[1])
        return any(slide.strokes.is_painted for slide in painted)

    def _proposal(self, slide: Slide, fields: Sequence[Field]) -> TumourProposal | None:
        """A slide that is being amended keeps its own, until it is painted or counted again."""
        stored = self._study.tumour.proposal(slide.id)
        own = repr((slide.strokes.stored(), [field.count_id for field in fields if field.count_id]))
        own_stamp = hashlib.sha256(own.encode()).hexdigest()
        is_untouched = stored.own_stamp == own_stamp if stored else not slide.strokes.is_painted
        if slide.is_signed or (slide.amending is not None and is_untouched):
            return stored
        is_wanted = slide.strokes.is_painted or self.proposes_everywhere()
        teaching = self.teaching_for(slide)
        model = teaching.model() if is_wanted else None
        model_stamp = model.fingerprint if model else ""
        if is_untouched and model_stamp == (stored.model_stamp if stored else ""):
            return stored
        fresh = TumourProposal(None, 0, "", own_stamp) if slide.strokes.is_painted else None
        if model is not None:
            nuclei = teaching.neighbourhoods(slide, fields)
            outline = tumour_outline(nuclei, self._adapted(model, slide, nuclei), nuclei.places)
            fresh = TumourProposal(outline, model.slides, model_stamp, own_stamp)
        if self._study.writable:
            self._study.tumour.keep_proposal(slide.id, fresh)
        return fresh

    def _adapted(self, model: TissueModel, slide: Slide, nuclei: Neighbourhoods) -> TissueModel:
        if not nuclei.places:
            return model
        own = None
        if slide.strokes.is_painted:
            count_stamp = self._study.detections.stamps(slide.id).get(slide.id)
            own = self.teaching_for(slide).examples(slide, count_stamp)
        return model.for_slide(nuclei.sample(PEERS), own)


def _next_id(drawn: Sequence[Region]) -> int:
    return max((region.id for region in drawn), default=0) + 1


def _with_strokes(slide: Slide, number: int, proposal: TumourProposal | None) -> tuple[Region, ...]:
    """Before there is a model, what is painted as other is simply left out."""
    strokes = slide.strokes
    if proposal is None or proposal.outline is None:
        return strokes.left_out(number)
    outline = strokes.laid_over(proposal.outline)
    if slide.outline is not None:
        outline = shapely.intersection(outline, slide.outline)
    return (Region(number, PROPOSED, True, outline, proposal.taught_by),)
