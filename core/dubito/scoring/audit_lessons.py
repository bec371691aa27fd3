"""What the answers of an audit teach, as corrections. They are made only when it is signed."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from dubito.errors import UnreadableFileError
from dubito.geometry import Rect
from dubito.images.scaled import ScaledImage
from dubito.quantify.audit.frames import Cell, Frame
from dubito.quantify.corrections import Correction
from dubito.quantify.grading import IGNORED
from dubito.quantify.nuclei import Verdict
from dubito.quantify.slide_scorer import SlideScorer
from dubito.scoring.manual_nucleus import nucleus_at
from dubito.study.cases.audits import FrameAnswer
from dubito.study.cases.signed_results import Lessons
from dubito.study.cases.slides import Slide
from dubito.study.study import Study


def lessons_of(
    study: Study, slide: Slide, scorer: SlideScorer, answers: Sequence[tuple[Frame, FrameAnswer]]
) -> list[Lessons]:
    """`answers` are those of its pool. A nucleus that somebody has corrected stays as it is."""
    own = [answer for frame, answer in answers if frame.slide_id == slide.id]
    last_word = {cell[:2]: (cell, answer.rater) for answer in own for cell in answer.cells}
    by_rater: dict[str, list[Correction]] = defaultdict(list)
    for cell, rater in last_word.values():
        with suppress(UnreadableFileError):
            if (nucleus := _to_correct(study, slide, scorer, cell)) is not None:
                by_rater[rater].append(scorer.correction(nucleus, cell.verdict))
    return [Lessons(slide.id, made, rater) for rater, made in by_rater.items()]


def _to_correct(study: Study, slide: Slide, scorer: SlideScorer, cell: Cell) -> np.ndarray | None:
    scored = scorer.scored_slide
    if (found := scored.nucleus_at(cell.x, cell.y)) is not None:
        said = {IGNORED: Verdict.IGNORED, 0: Verdict.NEGATIVE}.get(
            found["grade"][0], Verdict.POSITIVE
        )
        is_news = said is not cell.verdict and found["told"][0] == Verdict.NONE
        # Outside the proposed tumour, the model takes it for no tumour already.
        is_news &= bool(found["is_inside"][0]) or cell.verdict is not Verdict.IGNORED
        # A cell that was added within another's outline says nothing of that one.
        return found if is_news and not cell.is_added else None
    number = scored.field_at(cell.x, cell.y)
    if cell.verdict is Verdict.IGNORED or number is None or not scorer.inputs.fields[number].found:
        return None
    image = ScaledImage(study.images.get(slide.image.file), slide.frame, slide.image.downsample)
    return nucleus_at(image, cell.x, cell.y, scored.nuclei(Rect(int(cell.x), int(cell.y), 1, 1)))
