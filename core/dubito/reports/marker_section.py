"""The part of a case's report that shows what was scored for one marker, and says how."""

from collections.abc import Sequence
from dataclasses import dataclass

from dubito.errors import UnreadableFileError
from dubito.quantify.protocol import ScoreKind
from dubito.quantify.rois import Region
from dubito.quantify.scored_slide import ScoredSlide, SlideScore
from dubito.reports import case_pictures, case_text, worklist_text
from dubito.reports.case_names import CaseNames
from dubito.reports.case_pictures import SlidePicture
from dubito.reports.method_text import method_of
from dubito.reports.result_text import standing_count
from dubito.reports.sheets import BODY, GREY, Column, Sheets, Words
from dubito.scoring.pools import PoolMember
from dubito.scoring.slide_loader import SlideLoader
from dubito.scoring.worklist import WorklistEntry
from dubito.study.cases.slides import Slide
from dubito.study.study import Study
from dubito.study.viewing.lines import LineAnnotation, LineKind

_GAP = 9
_SHAPE = 3 / 4
"""Of a picture's place: its height over its width."""
_MAX_REGIONS = 12


@dataclass(frozen=True)
class _Panel:
    caption: str
    picture: SlidePicture | None
    problem: str = ""
    """Why there is no picture."""
    lines: Sequence[tuple[int, LineAnnotation]] = ()


class MarkerSection:
    """One slide's nuclei are held at a time, however many slides there are."""

    def __init__(
        self, study: Study, loader: SlideLoader, entry: WorklistEntry, names: CaseNames
    ) -> None:
        self._study, self._loader, self._entry, self._names = study, loader, entry, names
        self._score = standing_count(entry)
        self._members = entry.scored_members
        self._across = 2 if len(self._members) == 1 else 3 if len(self._members) < 9 else 5
        self._regions: list[Sequence[Region]] = []
        self._lines: list[tuple[Slide, LineAnnotation]] = []
        self._close_up: _Panel | None = None
        featured = self._featured()
        self._panels = [self._panel(member, member.slide == featured) for member in self._members]

    def write(self, sheets: Sheets, title: str, missing: Sequence[Slide]) -> None:
        panels, across = tuple(self._panels), self._across
        rows = [panels[k : k + across] for k in range(0, len(panels), across)]
        if close_up := self._close_up:
            is_beside = len(rows[-1]) < across < 5
            rows = [*rows[:-1], (*rows[-1], close_up)] if is_beside else [*rows, (close_up,)]
        score, text = self._score, Column(0, BODY, [Words(method_of(self._entry, self._regions))])
        sheets.make_room(text.height + _SHAPE * _width(across) + 70)
        sheets.write(Words(title, 11, is_bold=True, max_lines=2))
        sheets.rule()
        sheets.row([text], after=6)
        for row in rows:
            self._write_row(sheets, row, 2 if row[0] is close_up else across)
        self._write_legend(sheets)
        spot = case_text.HOTSPOT if score and score.hotspot and not score.is_hotspot_placed else ""
        for words in (spot, self._by_region(), *self._not_scored(missing), *self._listed_lines()):
            sheets.write(Words(words, 7.5, GREY), after=1)
        sheets.top += 14

    def _featured(self) -> Slide | None:
        """The slide that is shown close up."""
        sizes = {m.slide: sum(m.score.whole.amounts) for m in self._members if m.score}
        if self._score is None or not sizes:
            return None
        return self._entry.hotspot_slide or max(sizes, key=sizes.__getitem__)

    def _scored(self, member: PoolMember) -> ScoredSlide:
        if self._entry.result and member.result:
            return self._study.results.scored_slide(member.result)
        return self._loader.scorer(member.slide).scored_slide

    def _panel(self, member: PoolMember, is_featured: bool) -> _Panel:
        study, slide, caption = self._study, member.slide, self._names.slide(member.slide)
        scored = self._scored(member)
        self._regions += [scored.regions] * (member.score is not None)
        scored = scored if is_featured else case_pictures.without_hotspot(scored)
        own = study.lines.of_slide(slide)
        own = [line for line in own if line.kind is LineKind.RULER or self._names.typed(line.note)]
        lines = list(enumerate(own, len(self._lines) + 1))
        self._lines += [(slide, line) for line in own]
        if self._names.uses_pseudonyms and study.catalogue.captions.is_suspected(slide.image.file):
            return _Panel(caption, None, "There is no picture, since the image may show a name.")
        try:
            stands = self._score is not None
            picture = case_pictures.overview(study, slide, scored, _width(self._across), stands)
            if is_featured:
                what = "The hotspot" if scored.score.circle else "The framed area"
                where = f" of {caption}" if len(self._members) > 1 else ""
                near = case_pictures.close_up(study, slide, scored, _width(2))
                what = "The same" if near.level0 == picture.level0 and not where else what
                self._close_up = _Panel(f"{what}{where}, as it was counted", near)
        except UnreadableFileError as error:
            is_known = str(error) == case_text.CHANGED
            why = str(error) if is_known else "The image file is missing or cannot be read."
            return _Panel(caption, None, f"There is no picture. {why}")
        return _Panel(caption, picture, lines=lines)

    def _write_row(self, sheets: Sheets, row: Sequence[_Panel], across: int) -> None:
        width = _width(across)
        shapes = [p.picture.level0.height / p.picture.level0.width for p in row if p.picture]
        height = width * min(_SHAPE, max(shapes, default=0))
        sheets.make_room(height + 36)
        captions = []
        for number, panel in enumerate(row):
            left = number * (width + _GAP)
            if picture := panel.picture:
                near = self._close_up and self._close_up.picture
                is_source = near and near.slide == picture.slide and "Hotspot" not in near.legend
                framed = near.level0 if near and is_source and near is not picture else None
                axes = sheets.axes(left, width, height)
                case_pictures.draw_picture(axes, picture, panel.lines, framed)
            said = [Words(panel.caption, 7, GREY, max_lines=2), Words(panel.problem, 7)]
            captions.append(Column(left, width, said))
        sheets.top += height + 2
        sheets.row(captions, after=4)

    def _write_legend(self, sheets: Sheets) -> None:
        pictures = [p.picture for p in (self._close_up, *self._panels) if p and p.picture]
        legend = {name: colour for picture in pictures for name, colour in picture.legend.items()}
        left = 0.0
        for name, colour in legend.items():
            words = Words(name, 7, GREY, max_lines=1)
            width = min(words.width() + 1, 150)
            if left + width + 10 > BODY:
                left, sheets.top = 0, sheets.top + 11
            sheets.fill(left, sheets.top + 1.5, 6, 6, colour)
            sheets.put(Column(left + 9, width, [words]), sheets.top)
            left += width + 22
        sheets.top += 14 * bool(legend)

    def _by_region(self) -> str:
        """An audit is of the whole, and so sets the regions' counts aside."""
        score = self._score
        if score is None or score.audit or len(score.regions) < 2:
            return ""
        each = [
            f"{self._names.region(roi.name, number)}: {_in_short(score, number - 1)}"
            for number, roi in enumerate(score.regions[:_MAX_REGIONS], 1)
        ]
        more = len(score.regions) - _MAX_REGIONS
        return f"By region. {'; '.join(each)}" + (f"; and {more:,} more." if more > 0 else ".")

    def _not_scored(self, missing: Sequence[Slide]) -> list[str]:
        names, shown = self._names, {member.slide.id for member in self._members}
        said = [f"Missing from the array: {names.slide(slide)}." for slide in missing]
        for member in self._entry.members:
            if member.slide.id not in shown:
                why = member.slide.left_out or (member.result and member.result.signature.reason)
                why = names.typed(why or "") if member.is_left_out else "not signed"
                slide = names.slide(member.slide)
                said.append(f"No part of this result: {slide}" + (f" ({why})." if why else "."))
        return said

    def _listed_lines(self) -> list[str]:
        said = [
            f"{number}. {line.words(slide.image)} ({line.kind}, by {line.author})"
            for number, (slide, line) in enumerate(self._lines, 1)
        ]
        return ["Marks on the images, which no signature covers:", *said] if said else []


def _width(across: int) -> float:
    return (BODY + _GAP) / across - _GAP


def _in_short(score: SlideScore, number: int) -> str:
    roi = score.regions[number]
    said = worklist_text.roi_in_short(score, roi)
    is_share = score.basis.kind is not ScoreKind.AREAS and roi.index is not None
    return f"{said} of {roi.nuclei:,} cells" if is_share else said
